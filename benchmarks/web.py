"""How long the web view takes to open a run, in headless Chromium.

python -m benchmarks.web [EVENTS ...]

Each run is a real agent's long turn on an in-process model with a window of 128,000 tokens. Each trial has a new
`trivet web`, which has read no log yet, and a new page. The time is from the click until the view has been painted.
"""

import asyncio
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import async_playwright

from tests.support.long_turn import Worker
from tests.support.web import long_run

TRIALS = 5
EVENTS_A_STEP = 3.5
# Timed in the page, since Playwright's own waiting polls too coarsely.
TIMED = """async ([hash, key, selector]) => {
    const [start, old] = [performance.now(), document.querySelector(selector)];
    if (hash) location.hash = hash;
    else document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    do await new Promise(requestAnimationFrame); while ([null, old].includes(document.querySelector(selector)));
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


@asynccontextmanager
async def fresh_page(browser):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "pipeline", "web", "--port", "0", **pipes)
    try:
        async with await browser.new_page() as page:
            await page.goto((await process.stdout.readline()).decode().strip())
            await page.locator(".entry").first.wait_for()
            yield page
    finally:
        process.terminate()
        await process.wait()


async def measure(browser, record):
    times = defaultdict(list)
    for _ in range(TRIALS):
        async with fresh_page(browser) as page:
            times["overview"].append(await page.evaluate(TIMED, [f"#/runs/{record.id}", "", "#timeline"]))
        async with fresh_page(browser) as page:
            times["steps"].append(await page.evaluate(TIMED, [f"#/runs/{record.id}/steps", "", ".block"]))
            times["another context"].append(await page.evaluate(TIMED, ["", "k", ".block"]))
    return {name: statistics.median(each) for name, each in times.items()}


async def main(sizes):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["TRIVET_DATA_DIR"] = folder
                record = await long_run(Worker(round(size / EVENTS_A_STEP), window=128_000), Path(folder))
                figures = (f"{name} {time:.0f} ms" for name, time in (await measure(browser, record)).items())
                print(f"{len(record.events()):,} events, {record.log.stat().st_size / 1e6:.1f} MB:", ", ".join(figures))


if __name__ == "__main__":
    asyncio.run(main([*map(int, sys.argv[1:])] or [100, 10_000]))
