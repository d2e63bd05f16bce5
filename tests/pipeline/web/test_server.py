"""Who is let in, what is refused, and how the command starts and ends."""

import asyncio
import json
import signal
import sys

import httpx
import pytest
from playwright.async_api import expect

from pipeline.events import Started
from pipeline.records import records
from roles.core.events import Briefed, Noted, Replied, Told
from roles.core.model import Reply, message
from tests.support import calc
from tests.support.web import never, recorded

ORDER = {"description": calc.DESCRIPTION}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"authorization": ""}, 401),
        ({"authorization": "Bearer wrong"}, 401),
        ({"authorization": "Bearer é".encode()}, 401),
        ({"origin": "http://example.test"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "example.test"}, 403),
        ({"host": "localhost.example.test", "origin": "http://localhost.example.test"}, 403),
    ],
)
async def test_strangers_are_refused(api, headers, status):
    assert (await api.get("runs/latest/9", headers=headers)).status_code == status
    assert (await api.post("runs", json=ORDER, headers=headers)).status_code == status
    assert not [*records()]


async def test_a_tunnel_may_change_the_port(api):
    assert (await api.get("setup", headers={"host": "localhost:9", "origin": "http://localhost:9"})).is_success


async def test_the_page_shows_nothing_without_the_token(browser, address):
    record = recorded(Started(description="A secret plan."))
    async with await browser.new_page() as page:
        await page.goto(f"{address.partition('#')[0]}#/runs/{record.id}")
        await expect(page.locator("#trouble")).to_contain_text("Open the address that `trivet web` printed")
        assert "secret" not in await page.content()
        await page.goto(address)
        await expect(page.get_by_role("navigation")).to_contain_text("A secret plan.")
        assert "token" not in page.url
        assert not await page.context.cookies()


async def test_a_page_of_another_origin_is_refused_even_with_the_token(browser, address, server):
    home, _, token = address.partition("#token=")
    post = "([url, body, headers]) => fetch(url, {method: 'POST', body, headers}).then(() => 'read', () => 'refused')"
    async with await browser.new_page() as page:
        await page.goto(server.url)
        for headers in ({}, {"authorization": f"Bearer {token}"}):
            assert await page.evaluate(post, [f"{home}api/runs", json.dumps(ORDER), headers]) == "refused"
    assert not [*records()]


@pytest.mark.parametrize(
    ("order", "complaint"),
    [
        ({"description": " \n"}, "Description: it is empty."),
        (ORDER | {"max_iterations": 0}, "Max iterations: Input should be greater than or equal to 1."),
        (ORDER | {"pass_threshold": 101}, "Pass threshold: Input should be less than or equal to 100."),
        (ORDER | {"allow": ["*"]}, "Allow: Extra inputs are not permitted."),
        ([], "The request: Input should be an object."),
    ],
)
async def test_a_bad_order_starts_nothing(api, order, complaint):
    response = await api.post("runs", json=order)
    assert (response.status_code, response.text) == (400, complaint)
    assert not [*records()]


async def test_what_is_not_there_is_named(api):
    record = recorded(Started(description="Nothing came of it."))
    for path in (
        "runs/none/from/0",
        "runs/%2E%2E/from/0",
        f"runs/{record.id}/steps/7",
        f"runs/{record.id}/steps/0/context",
    ):
        assert (await api.get(path)).status_code == 404
    assert (await api.get(f"runs/{record.id}/project")).text == "This run has delivered no project."
    assert "trivet web --demo" in (await api.post("demos/calculator")).text
    record.log.write_text("nonsense\n")
    assert "is damaged" in (await api.get(f"runs/{record.id}/from/0")).text


async def test_a_log_is_followed_through_half_written_lines_and_unknown_kinds(api):
    record = recorded(Started(description="Slowly."))
    line = json.dumps(Noted(text="Whole \ud800.").model_dump()) + "\n"
    with record.log.open("a") as file:
        print('{"kind": "from the future"}', line[:20], sep="\n", end="", file=file, flush=True)
        first = (await api.get(f"runs/{record.id}/from/0")).json()
        file.write(line[20:])
    second = (await api.get(f"runs/{record.id}/from/{first['next']}")).json()
    assert [step["text"] for step in first["steps"] + second["steps"]] == ["Started", "Whole \ud800."]
    assert "Whole ?." in (await api.get(f"runs/{record.id}/report")).text


async def test_a_name_briefed_again_starts_afresh_unless_its_run_was_resumed(api):
    def turn(task):
        reply = Replied(agent="a", reply=Reply(message=message("assistant", "Done.")))
        return Briefed(agent="a", instructions="Work.", tools=()), Told(agent="a", text=task), reply

    start = Started(description="Thrice.")
    record = recorded(start, *turn("one"), *turn("two"), start, *turn("three"))
    blocks = (await api.get(f"runs/{record.id}/steps/10/context")).json()
    assert [block["message"]["content"] for block in blocks] == ["Work.", "two", "Done.", "three"]


async def test_the_command_offers_the_demos_and_ends_its_runs(server, base):
    server.script(architect=[never])
    flags = ["--demo", "--port", "0", "--model", "openai/mock", "--api-base", server.url]
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "pipeline", "web", *flags, **pipes)
    try:
        home, _, token = (await process.stdout.readline()).decode().strip().partition("#token=")
        async with httpx.AsyncClient(headers={"authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as api:
            assert "default-src 'none'" in (await api.get(home)).headers["content-security-policy"]
            assert "calculator" in (await api.get(f"{home}api/setup")).json()["demos"]
            await api.post(f"{home}api/runs", json=ORDER)
            await api.get(f"{home}api/runs/latest/1")
    finally:
        process.send_signal(signal.SIGINT)
        _, errors = await process.communicate()
    assert (process.returncode, errors.decode().splitlines()[1:]) == (130, ["trivet: Interrupted."])
    assert [record.events()[-1].kind for record in records()] == ["ended"]


def test_a_taken_port_is_named(trivet, server):
    finished = trivet("web", "--port", server.url.rpartition(":")[2])
    assert (finished.returncode, "Pass another --port" in finished.stderr) == (2, True)
