"""The rendered book in a browser that is offline, where any failed request or script is a fault."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from manifold_book.site.build import jupyter_book
from manifold_book.site.pdf import OFFLINE_FLAGS, find_chromium
from manifold_book.site.sources import default_root
from tests.book.reader import PHONE, require

expect.set_options(timeout=30_000)  # the other tests may be keeping every core busy


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return jupyter_book(default_root(), tmp_path_factory.mktemp("site"))


@pytest.fixture
def served(site):
    """The site's address when it is served as by `make serve`."""
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    return playwright.chromium.launch(executable_path=require(find_chromium()), args=OFFLINE_FLAGS)


@pytest.fixture
def visit(site, browser):
    """Open a page from disk."""
    pages, faults = [], []

    def visit(name, screen=PHONE, *, theme="light", query=""):
        settings = {"viewport": screen, "has_touch": screen is PHONE, "color_scheme": theme}
        page = browser.new_page(offline=True, reduced_motion="reduce", **settings)
        pages.append(page)
        page.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
        page.on("requestfailed", lambda request: faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.goto((site / f"{name}.html").as_uri() + query)
        page.evaluate("window.MathJax?.startup?.promise.then(() => null)")
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults
