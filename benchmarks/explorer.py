"""Time the explorer from a key press on a slider to the screen: ``python benchmarks/explorer.py [TASK]``.

It needs Chromium on the PATH. The clock is the browser's, and stops at the second frame after the new data.
"""

import shutil
import sys
import time

import numpy as np
from playwright.sync_api import sync_playwright

import crosslevel

MOVES = 9
PATIENCE = 300_000  # ms
WATCH = """() => {
  const model = name => Bokeh.documents[0].get_model_by_name(name)
  const frame = () => new Promise(requestAnimationFrame)
  addEventListener("keydown", event => { window.pressed = event.timeStamp; window.seen = {} }, true)
  const note = async (part, arrived) => {
    const seen = window.seen
    if (!seen || !arrived) return
    await frame(); await frame()
    seen[part] ??= (performance.now() - window.pressed) / 1000
  }
  model("diagram").properties.text.change.connect(() => note("diagram", true))
  for (const name of ["spikes.spikes", "rates.own", "choices.now", "times.now", "fit0.now"]) {
    const data = model(name).properties.data
    data.change.connect(() => note(name, Object.values(data.get_value())[0].length))
  }
}"""
PARTS = ["diagram", "spikes.spikes", "rates.own", "choices.now", "times.now"]


def main(task: str = "random-dots") -> None:
    started = time.perf_counter()
    with crosslevel.explore(task, seed=2027) as explorer, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(PATIENCE)
        page.goto(explorer.url)
        page.locator("[data-population=stn]").wait_for()
        print(f"First picture of {task}: {time.perf_counter() - started:.1f} s")
        explorer.laboratory.wait(lambda reading: reading.fitted)  # so that the fit is compiled
        page.wait_for_timeout(1000)
        page.evaluate(WATCH)

        def until(parts: list[str]) -> float:
            page.wait_for_function(f"() => {parts}.every(part => part in window.seen)", polling=100)
            return max(map(page.evaluate("window.seen").get, parts))

        first, fits = [], []
        for move in range(MOVES):  # each to a new position, while the last is still being worked on
            slider, key = [(0, "ArrowLeft"), (1, "ArrowRight"), (3, "ArrowRight")][move % 3]
            page.get_by_role("slider").nth(slider).press(key)
            first.append(until(PARTS))
            if move < 3:
                fits.append(until(["fit0.now"]))
            page.wait_for_timeout(700)
        print(f"Activity and behaviour: median {np.median(first):.2f} s, worst {max(first):.2f} s")
        print(f"First fit: median {np.median(fits):.1f} s, worst {max(fits):.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
