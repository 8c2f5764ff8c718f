import shutil

import pytest

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def visit(chromium):
    """Opens a page. The module's tests fail if the page asks for anything, or logs anything."""
    context, complaints = chromium.new_context(offline=True), []

    def open_page(path):
        page, address = context.new_page(), path.as_uri()
        page.on("request", lambda r: r.url.startswith((address, "data:")) or complaints.append(r))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert not complaints
