"""The explorer, used with a keyboard and a mouse."""

import re
import signal
import subprocess
import sys

import psutil
import pytest

import crosslevel

pytestmark = pytest.mark.reproduction
PATIENCE = 300_000  # ms; the first run compiles


def drawn(page, source, column):
    """Return a column of the data that the browser holds for a figure."""
    data = f"Bokeh.documents[0].get_model_by_name('{source}').data['{column}']"
    return page.evaluate(f"Array.from({data})")


def await_status(page, text):
    page.get_by_role("status").get_by_text(re.compile(text, re.DOTALL)).wait_for(timeout=PATIENCE)


def rate(page, population):
    return float(re.search(r"([\d.]+) Hz", page.locator(f"[data-population={population}]").text_content())[1])


def test_a_slider_moves_spikes_rates_behaviour_and_the_fit(visit):
    with crosslevel.explore(subjects=4, seed=2027, jobs=1) as explorer:
        tab = visit(explorer.url)
        page = tab.page
        await_status(page, "Fitted to 4.*Finished")
        healthy, times = explorer.trials, drawn(page, "times.now", "correct")
        assert 4 in map(round, drawn(page, "spikes.spikes", "row")) and rate(page, "stn") > 10

        page.get_by_role("slider").nth(4).press("End")
        await_status(page, "lesion.stn=1.*Fitted to 4.*Finished")
        assert explorer.settings == {"lesion.stn": 1} and rate(page, "stn") == 0
        assert 4 not in map(round, drawn(page, "spikes.spikes", "row"))
        assert explorer.trials.rt.mean() < healthy.rt.mean() - 0.1
        assert drawn(page, "times.reference", "correct") == times != drawn(page, "times.now", "correct")
        accuracy = (
            explorer.trials.groupby(["coherence", "subject"]).correct.mean().groupby("coherence").mean()
        )
        assert drawn(page, "choices.now", "estimate") == pytest.approx(list(accuracy))
        boundary = explorer.parameters.set_index("parameter").loc["boundary"]
        for column in ("estimate", "low", "high"):
            assert drawn(page, "fit0.now", column) == [boundary[column]]
        assert drawn(page, "fit0.visited", "x") == [0]
        assert drawn(page, "fit0.visited", "estimate")[0] > boundary["high"]

        page.get_by_role("button", name="Make this the reference").click()
        await_status(page, "against lesion.stn=1")
        page.get_by_role("combobox").select_option("pd-off")
        await_status(page, "^.?lesion.dopamine=0.7,.*Working")
        assert explorer.settings == {"lesion.dopamine": 0.7}
        assert tab.faults() == []


def test_a_notebook_shows_it_in_a_frame(visit, tmp_path):
    with crosslevel.explore("probabilistic-selection", subjects=3, jobs=1) as explorer:
        (tmp_path / "notebook.html").write_text(explorer._repr_html_(), encoding="utf-8")
        tab = visit(tmp_path / "notebook.html", explorer.url)
        frame = tab.page.frame_locator("iframe")
        await_status(frame, "Working")
        assert rate(frame, "gpe") > 40 and tab.faults() == []


def test_the_command_serves_until_ctrl_c_and_leaves_no_process(visit):
    command = [sys.executable, "-m", "crosslevel", "explore", "--no-browser", "--slider", "d2_antagonist=0.6"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page = visit(process.stdout.readline().split()[-1]).page
            await_status(page, "Working")
            page.get_by_role("combobox").select_option("d2-antagonist")
            await_status(page, "d2_antagonist=0.6")
            workers = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == "" and process.returncode == 0
        finally:
            process.kill()
    left = psutil.wait_procs(workers, timeout=10)[1]
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
