import shutil
from contextlib import AsyncExitStack
from pathlib import Path

import httpx
import pytest
from playwright.async_api import async_playwright, expect

from pipeline.channels.web.server import serving
from pipeline.settings import Settings

PATIENCE = 120_000  # milliseconds: a run may wait for a busy engine


@pytest.fixture(scope="session")
async def browser():
    program = shutil.which("chromium") or pytest.fail("The web view's tests need `chromium` on the PATH.")
    expect.set_options(timeout=PATIENCE)
    async with async_playwright() as playwright, await playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture
def demos():
    """Filled by a test that wants any."""
    return {}


@pytest.fixture
async def address(server, demos):
    async with serving(Settings(model="openai/mock", api_base=server.url), Path.cwd(), 0, demos) as address:
        yield address


@pytest.fixture
async def api(address):
    home, _, token = address.partition("#token=")
    headers = {"authorization": f"Bearer {token}"}
    async with httpx.AsyncClient(base_url=f"{home}api", headers=headers, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
async def visit(browser, address):
    """Opens the page, and then a route. No script may fail or break the CSP, and nothing may be asked of others."""
    home, faults = address.partition("#")[0], []

    async def visit(route=""):
        context = await stack.enter_async_context(await browser.new_context())
        page = await context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.text.startswith("Failed to load") or faults.append(line.text))
        page.on("request", lambda request: request.url.removeprefix("blob:").startswith(home) or faults.append(request))
        await page.goto(address)
        if route:
            await page.goto(f"{home}#/{route}")
        return page

    async with AsyncExitStack() as stack:
        yield visit
    assert not faults
