import shutil

import pytest

import audit
from audit.render import render


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH; install it to test the HTML report in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def report(browser, tmp_path, monkeypatch):
    """Opens the report of a folder. The test fails if the page loads anything else, or the browser complains."""
    monkeypatch.chdir(tmp_path)
    file, complaints, pages = tmp_path / ".report.html", [], []

    def open_report(folder, **options):
        file.write_text(render(audit.check(folder, exhibits=True), "html"), encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.set_default_timeout(15_000)
        page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(str(complaint)))
        page.goto(file.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []
