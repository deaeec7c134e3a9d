"""The page in headless Chromium. FONDUE_SCREENSHOTS names a folder for pictures of it."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.conftest import HOSTILE

CHROMIUM = shutil.which("chromium")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not CHROMIUM, reason="no `chromium` on PATH"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline)


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("kind", ["search", "train", "sweep", "doubt"])
def test_the_page(pages, browser, kind, width):
    page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: errors.append(str(what)))
    address = Path(pages[kind].run_dir, "report.html").as_uri()
    page.goto(address)
    if folder := os.environ.get("FONDUE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{kind}-{width}.png"), full_page=True)

    assert ([url for url in requests if not url.startswith("data:")], errors) == ([address], [])
    assert page.inner_text("#status") == pages[kind].status
    assert page.locator("#next").bounding_box()["y"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    # A figure's text is about 11 points at its natural width, so it mustn't shrink much.
    shrinks = page.evaluate("[...document.images].map(i => i.clientWidth / i.naturalWidth)")
    assert shrinks
    assert all(0.65 < shrink < 10 for shrink in shrinks)
    if kind == "search":
        assert all(name in page.inner_text("main") for name in HOSTILE)
        assert "<b>my & 'data' $x$.csv" in page.title()
    page.close()
