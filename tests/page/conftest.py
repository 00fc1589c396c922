"""One browser serves a module's tests, so they and their servers share the module's event loop."""

import pytest_asyncio

from tests.page.browser import DESKTOP, chromium, sign_in
from tests.page.needs import need
from tests.support.harness import Willdo
from willdo.server.api import BUILT_PAGE

fixture = pytest_asyncio.fixture(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    need(
        (BUILT_PAGE / "index.html").exists(), "the built page: install Node 20.19 or later, then `make page`"
    )
    async with chromium() as found:
        yield need(found, "Chromium: put it on PATH, or run `.venv/bin/playwright install chromium`")


@fixture
async def unstarted(browser, tmp_path, model, database_url):
    willdo = Willdo(tmp_path / "home", model.environment | database_url)
    yield willdo
    await willdo.stop()


@fixture
async def willdo(unstarted):
    return await unstarted.start()


@fixture
async def tab(browser, unstarted):
    """Not yet signed in. The test fails if the page throws, breaks its own policy or asks another host."""
    context, faults = await browser.new_context(**DESKTOP, reduced_motion="reduce"), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    context.on("request", lambda asked: asked.url.startswith(f"{unstarted.url}/") or faults.append(asked.url))
    yield await context.new_page()
    await context.close()
    assert faults == []


@fixture
async def page(tab, willdo):
    await sign_in(tab, willdo)
    return tab
