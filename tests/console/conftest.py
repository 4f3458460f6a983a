"""A real browser on a real server. Each test also fails on a console error or an outside request.

They are skipped where there is no Chromium, unless TEST_BROWSER names the one that must be used.
"""

import os
import shutil
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import forked

expect.set_options(timeout=60_000)  # It only keeps a failure from hanging.


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("TEST_BROWSER") or shutil.which("chromium")
    if not path:
        pytest.skip("There is no Chromium. TEST_BROWSER names one.")
    with sync_playwright() as playwright:
        # No name resolves, so that not even a faulty page could reach another host.
        closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[closed, "--no-proxy-server"])


@pytest.fixture
def serve(browser, bundle_dir, tmp_path):
    with ExitStack() as stack:

        def serve(bundle=bundle_dir):
            url = f"sqlite:///{tmp_path}/line.db"
            server = stack.enter_context(forked("serve", bundle, "--db", url))
            server.db = url
            return server

        yield serve


@pytest.fixture
def visit(browser, serve):
    """Opens a page. Chromium reports each 4xx in its console, so a test names those it causes."""
    faults, pages = [], []

    def visit(server, path="", *, expected=(), **options):
        def note_message(message):
            is_expected = any(f"{each}" in message.text for each in expected)
            if message.type == "error" and not (
                is_expected and message.text.startswith("Failed to load resource")
            ):
                faults.append(message.text)

        def note_request(request):
            if urlsplit(request.url.removeprefix("blob:")).netloc != f"127.0.0.1:{server.port}":
                faults.append(f"A request for {request.url}")

        page = browser.new_page(**options)
        page.set_default_timeout(60_000)
        page.on("console", note_message)
        page.on("request", note_request)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.goto(f"{server.url}/#/{path}")
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []
