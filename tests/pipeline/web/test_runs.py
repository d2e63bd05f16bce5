"""Runs, in a real browser."""

import asyncio
import json
import sys
import threading
from pathlib import Path
from zipfile import ZipFile

from playwright.async_api import expect

from pipeline.events import Started
from pipeline.records import records
from roles.core.events import Replied
from roles.core.model import Reply
from sandbox.threads import in_thread
from tests.support import calc
from tests.support.llm import Say
from tests.support.long_turn import Worker
from tests.support.web import MARKUP, assert_inert, context_shown, long_run, never, recorded, request_in


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def saved(page, name, path):
    async with page.expect_download() as started:
        await button(page, name).click()
    await (download := await started.value).save_as(path)
    return download.suggested_filename


async def test_start_watch_reconnect_inspect_and_download(visit, server, base, tmp_path):
    draft = calc.code(f"# {MARKUP}\n{calc.WRONG_CORE}")
    first = Say(MARKUP, draft.calls, thinking=f"Hm. {MARKUP}")
    is_offline, is_repairing = threading.Event(), threading.Event()
    server.script(
        architect=[calc.spec(behaviours=[f"add returns the sum. {MARKUP}", "double returns twice the number."])],
        engineer=[lambda _: is_offline.wait() and first, lambda _: is_repairing.set() or calc.edit("a * 3", "a * 2")],
        tester=[calc.suite()],
    )
    page = await visit()
    await page.get_by_label("Description").fill(f"{MARKUP} {calc.DESCRIPTION}")
    await page.get_by_label("Model").fill("openai/chosen")
    await page.get_by_label("Threshold").fill("100")
    await page.get_by_label("Iterations").fill("3")
    await page.keyboard.press("Enter")

    await expect(page.locator('.draft[data-role="engineer"]')).to_be_visible()
    await page.reload()
    await expect(page.locator('.step[data-role="tester"]:not(.draft)')).to_contain_text("Accepted.")
    await page.context.set_offline(True)
    await expect(page.locator("#trouble")).to_contain_text("Trivet does not answer")
    is_offline.set()
    assert await in_thread(is_repairing.wait, 120)
    await page.context.set_offline(False)
    await expect(page.get_by_role("status")).to_have_text("pass")
    await expect(page.locator("#trouble")).to_be_hidden()

    await expect(page.locator(".step")).to_have_count(4)  # each reply once
    (record,) = records()
    rules = record.started.rules
    assert (rules["pass_threshold"], rules["max_iterations"]) == (100, 3)
    for agent, bodies in server.requests.items():
        for number, body in enumerate(bodies):
            assert body["model"] == "chosen"
            assert await context_shown(page, agent, number) == request_in(body)

    await page.get_by_label("JSON").uncheck()
    for summary in await page.locator("summary").all():
        await summary.click()
    engineer = page.locator('.step[data-role="engineer"]').first
    await expect(engineer.locator(".prose")).to_have_text(MARKUP)
    await expect(engineer.locator(".reasoning .body")).to_have_text(f"Hm. {MARKUP}")
    await expect(engineer.locator(".call .body").first).to_contain_text(f"# {MARKUP}")
    await button(page, "Overview").click()
    await expect(page.locator("#requirements")).to_contain_text(MARKUP)
    await expect(page.locator("#scores strong")).to_have_text(["50%, fail", "100%, pass"])
    await expect(page.locator('#changes-2 [data-mark="+"]')).to_have_text(["+    return a * 2"])
    await expect(page.locator("#timeline .who")).to_have_count(4)
    await assert_inert(page)

    assert await saved(page, "Download project", tmp_path / "project.zip") == "adder.zip"
    with ZipFile(tmp_path / "project.zip") as archive:
        assert {name.removeprefix("adder/"): archive.read(name) for name in archive.namelist()} == record.project()
    assert not any(Path.cwd().iterdir())

    await saved(page, "Save report", tmp_path / "report.html")
    alone = await page.context.new_page()
    await alone.goto((tmp_path / "report.html").as_uri())
    assert await alone.locator(".summary").inner_text() == await page.locator(".summary").inner_text()
    await assert_inert(alone)


async def test_a_demo_runs_without_a_model(visit, demos, server, base):
    def replied(agent, say):
        calls = [{"id": id_, "function": {"name": name, "arguments": text}} for id_, name, text in say.wire_calls()]
        return Replied(agent=agent, reply=Reply(message={"role": "assistant", "tool_calls": calls}))

    script = {"architect": calc.spec(), "engineer": calc.code(), "tester": calc.suite()}
    demos["adder"] = recorded(Started(description=calc.DESCRIPTION), *map(replied, script, script.values())).log
    page = await visit()
    await page.locator(".demos").get_by_role("button", name="adder").click()
    await expect(page.get_by_role("status")).to_have_text("running")
    await button(page, "Overview").click()
    await expect(page.locator("#figures")).to_contain_text("1 of 1")  # examples, which only the ending has
    await button(page, "Steps").click()
    await page.locator('.step[data-role="architect"] .chip').click()
    await expect(page.locator(".block .who")).to_have_text(["Trivet", "Trivet", "Task"])
    await expect(page.locator(".caveat")).to_contain_text("In a replay nothing is sent")
    assert not server.requests


async def test_a_run_from_the_terminal_is_followed_and_stopped(visit, server, base):
    server.script(architect=[never])
    Path("task.txt").write_text(calc.DESCRIPTION)
    flags = ["--description-file", "task.txt", "--model", "openai/mock", "--api-base", server.url]
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "pipeline", *flags)
    try:
        page = await visit()
        await page.get_by_role("link", name="A command that adds").click()
        await button(page, "Steps").click()
        await expect(page.locator(".draft")).to_contain_text("architect")
        await button(page, "Stop").click()
        await expect(page.get_by_role("status")).to_have_text("interrupted")
        await expect(button(page, "Download project")).to_be_hidden()
        assert await process.wait() == 130
    finally:
        if process.returncode is None:
            process.terminate()


class Remembering(Worker):
    def __init__(self, steps):
        super().__init__(steps)
        self.requests = []

    async def complete(self, request):
        reply = await super().complete(request)
        self.requests.append({"messages": [*request.messages], "tools": [each.model_dump() for each in request.tools]})
        return reply


async def test_every_context_of_a_compacted_run_is_the_one_sent(api, tmp_path):
    record = await long_run(worker := Remembering(60), tmp_path)
    before = record.log.read_bytes()
    steps = (await api.get(f"runs/{record.id}/from/0")).json()["steps"]
    assert {"cleared", "summarized"} <= {step["kind"] for step in steps}
    for step, sent in zip((step for step in steps if step["kind"] == "replied"), worker.requests, strict=True):
        blocks = (await api.get(f"runs/{record.id}/steps/{step['id']}/context")).json()
        if step["agent"] != "engineer":
            assert blocks == []  # a summarizer's, which the page says it does not have
            continue
        system, tools, *rest = blocks
        assert {"messages": [block["message"] for block in (system, *rest)], "tools": tools["tools"]} == sent
        assert abs(sum(block["tokens"] for block in blocks) - step["usage"]["input"]) <= len(blocks) / 2
    assert record.log.read_bytes() == before


async def test_a_long_run_is_drawn_in_part_and_walked_by_keyboard(visit, tmp_path):
    record = await long_run(worker := Remembering(200), tmp_path)
    page = await visit(f"runs/{record.id}/steps")
    heading = page.locator(".right h2")
    await expect(heading).to_contain_text("call 200 of 200")
    assert await page.locator(".step").count() < 130
    await expect(page.locator(".growth rect.compacted").first).to_be_attached()

    await page.get_by_label("Whose steps").select_option("engineer")
    await page.get_by_role("slider").press("Home")
    await expect(page.locator(".step").first).to_have_attribute("aria-current", "true")
    await page.keyboard.type("jjk")
    await expect(heading).to_contain_text("call 2 of 200")
    await page.reload()
    await expect(heading).to_contain_text("call 2 of 200")
    await expect(page.locator(".step[aria-current]")).to_be_in_viewport()
    await page.get_by_label("JSON").press("Space")
    assert json.loads(await page.locator(".json").text_content()) == worker.requests[1]


async def test_a_refused_order_keeps_the_description(visit):
    page = await visit()
    await page.get_by_label("Description").fill(long := "é" * 140_000)
    await button(page, "Start the run").click()
    await expect(page.locator("form [role=alert]")).to_have_text("Description: it is past the limit of 256 KiB.")
    await page.reload()
    await expect(page.get_by_label("Description")).to_have_value(long)
    assert not [*records()]
