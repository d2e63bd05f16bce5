"""What the web view's tests and its benchmark share."""

import json
import threading

from playwright.async_api import expect

from pipeline.events import Ended, Started
from pipeline.records import Record
from pipeline.runs import LOG, new_folder, runs_folder
from roles.core.log import Log
from tests.support.long_turn import TASK, long_turn

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script></pre><marquee>'


def never(_):
    """A scripted reply that does not come."""
    threading.Event().wait()


def recorded(*events):
    """A run that is over, whose log holds these."""
    log = Log(new_folder(runs_folder()) / LOG)
    for event in events:
        log.append(event)
    return Record(log.path.parent)


async def long_run(worker, scratch):
    """A real agent's one long turn, with compaction, as a run."""
    await long_turn(worker, scratch)
    events = Record(scratch).events()
    return recorded(Started(description=TASK), *events, Ended())


def request_in(body):
    """The part of an OpenAI request that is the context."""
    return {"messages": body["messages"], "tools": [tool["function"] for tool in body.get("tools", ())]}


async def context_shown(page, agent, number):
    """Chooses an agent's call, counted from 0, and reads its context off the page."""
    await page.locator(f'.step[data-role="{agent}"] .chip').nth(number).click()
    pane = page.get_by_role("region", name="Context")
    await pane.get_by_label("JSON").check()
    await expect(pane.locator("h2")).to_contain_text(f"Context of {agent} call {number + 1} of")
    await expect(pane.locator(".blocks")).to_have_attribute("aria-busy", "false")
    return json.loads(await pane.locator(".json").text_content())


async def assert_inert(page):
    assert await page.locator("marquee, body script, img[src=x]").count() == 0
    assert await page.title() != "1"
