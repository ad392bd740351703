"""A headless Chromium, in which a page's faults fail the test."""

import shutil
from functools import partial

import pytest

NARROW, WIDE = 400, 1400
NAMES = ("chromium", "chromium-browser", "google-chrome")
_BROKEN = "[...document.images].filter(image => !image.naturalWidth).map(image => image.alt)"
_OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
_POLICY = "addEventListener('securitypolicyviolation', e => console.error(`blocked ${e.blockedURI}`))"


class Tab:
    """A `page` that may fetch only from its `homes`. Any other request is stopped in the browser."""

    def __init__(self, browser, *homes):
        self.homes, self.seen = tuple(home if isinstance(home, str) else home.as_uri() for home in homes), []
        self.page = browser.new_page(viewport={"width": WIDE, "height": 900})
        self.page.add_init_script(_POLICY)
        self.page.on("pageerror", lambda error: self.seen.append(f"script error: {error}"))
        self.page.on("console", lambda m: m.type == "error" and self.seen.append(f"console: {m.text}"))
        self.page.route(lambda url: not url.startswith(self.homes), self._stop)
        self.page.on("websocket", self._socket)
        self.page.goto(self.homes[0])

    def _stop(self, route):
        self.seen.append(f"outside request: {route.request.url}")
        route.abort()

    def _socket(self, socket):
        if not socket.url.replace("ws:", "http:").startswith(self.homes):
            self.seen.append(f"outside request: {socket.url}")

    def faults(self):
        """Return all that is wrong, with every folded table open, on a wide screen and on a narrow one."""
        found = [f"broken image: {alt}" for alt in self.page.evaluate(_BROKEN)]
        self.page.evaluate("document.querySelectorAll('details').forEach(table => table.open = true)")
        for width in (NARROW, WIDE):
            self.page.set_viewport_size({"width": width, "height": 900})
            if (beyond := self.page.evaluate(_OVERFLOW)) > 0:
                found.append(f"overflow: {beyond} px at {width} px")
        return self.seen + found


@pytest.fixture
def visit():
    """A function that opens an address or a file in a new `Tab`, given any others that it may fetch."""
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        pytest.skip("needs Chromium on the PATH, as from `apt-get install chromium`")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield partial(Tab, browser)
        browser.close()
