"""`trivet mcp`, driven by the official client."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from pipeline.channels.mcp import server as mcp_server
from pipeline.records import find, records
from pipeline.settings import Settings
from sandbox.workspace import Workspace
from tests.support import calc
from tests.support.llm import Say, calls

HALF_RIGHT = {
    "calc.py": b"def add(a, b): return a - b",
    "test_calc.py": b"from calc import add\ndef test_zero(): assert add(1, 0) == 1\n"
    b"def test_two(): assert add(1, 2) == 3\ndef test_idle(): add(1, 2)\n",
}


@pytest.fixture
def settings(server, base):
    return Settings(model="openai/mock", api_base=server.url)


def in_process(settings):
    return Client(mcp_server.server(mcp_server.Tools(settings, settings)))


def on_stdio(*flags):
    command = ["-m", "pipeline", "mcp", *flags]
    return Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ)))


@asynccontextmanager
async def stuck_run(server, client, *first):
    """A call of `run` whose engineer gives the `first` replies and then no more, once it has got that far."""
    over = threading.Event()
    server.script(architect=[calc.spec()], engineer=[*first, lambda _: over.wait() and Say()], tester=[calc.suite()])
    arguments = {"description": "Add.", "output_dir": str(Path.cwd() / "out")}
    call = asyncio.create_task(client.call_tool("run", arguments))
    try:
        await until(lambda: len(server.requests["engineer"]) > len(first))
        yield call
    finally:
        over.set()


def exists(container):
    return subprocess.run(["docker", "inspect", container], capture_output=True).returncode == 0


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def test_a_whole_run_a_check_and_a_replay(server, base, tmp_path, monkeypatch):
    server.script(architect=[calc.spec()], engineer=[calc.code()], tester=[calc.suite()])
    Workspace(tmp_path / "my project").restore(HALF_RIGHT)
    Path(".env").write_text(f"TRIVET_API_BASE={server.url}\nTRIVET_PASS_THRESHOLD=0")
    steps = []

    async def on_progress(number, total, message):
        steps.append((number, message))

    async with on_stdio("--model", "openai/mock") as client:
        tools = (await client.list_tools()).tools
        arguments = {"description": calc.DESCRIPTION, "output_dir": str(tmp_path / "new café")}
        report = (await client.call_tool("run", arguments, progress_callback=on_progress)).structured_content
        found = (await client.call_tool("check", {"folder": str(tmp_path / "my project")})).structured_content

    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {"run": False, "check": True, "deps": True}
    assert (report["verdict"], report["tests"]) == ("pass", {"passed": 6, "counted": 6})
    assert Path(report["output_dir"]) == tmp_path / "new café"
    assert (tmp_path / "new café/adder/core.py").read_text() == calc.CORE
    assert [number for number, _ in steps] == list(range(1, len(steps) + 1))
    assert {"architect: done", "gate: 6 of 6 tests pass in iteration 1"} <= {message for _, message in steps}

    assert (found["verdict"], found["threshold"], found["tests"]) == ("fail", 90, {"passed": 1, "counted": 2})
    assert [case["headline"] for case in found["failing"]] == ["AssertionError: assert -1 == 3"]
    assert [case["id"] for case in found["uncounted"]] == ["test_calc.py::test_idle"]
    assert Workspace(tmp_path / "my project").snapshot() == HALF_RIGHT

    # That run as a demo: it needs no model, and without a folder its project stays in the run's own.
    (tmp_path / "calculator.jsonl").write_bytes(find(report["run_id"]).log.read_bytes())
    monkeypatch.setattr(mcp_server, "RECORDINGS", tmp_path)
    async with in_process(Settings()) as client:
        replay = (await client.call_tool("run", {"demo": "calculator"})).structured_content
    assert (replay["verdict"], replay["replay"]) == ("pass", True)
    assert Path(replay["output_dir"]).parent == find(replay["run_id"]).folder
    assert [path.name for path in Path().iterdir()] == [".env"]


async def test_cancelling_removes_the_containers_and_leaves_the_server_usable(server, settings):
    async with in_process(settings) as client:
        async with stuck_run(server, client, calls(("shell", {"command": "hostname || cat /etc/hostname"}))) as call:
            container = server.requests["engineer"][-1]["messages"][-1]["content"].split("\nExit")[0].split()[-1]
            assert exists(container)
            call.cancel()
            await until(lambda: next(records()).status == "interrupted")
            assert not exists(container)
        assert not (await client.call_tool("deps", {"folder": str(Path.cwd()), "offline": True})).is_error
    assert not any(Path().iterdir())


async def test_a_run_stopped_from_outside_is_an_error_for_the_caller(server, settings):
    async with in_process(settings) as client, stuck_run(server, client) as call:
        next(records()).stop()
        result = await call
    assert result.is_error
    assert "stopped" in result.content[0].text


async def test_deps_names_packages_and_what_is_unresolved(settings):
    Path("main.py").write_text("import os, yaml, no_such_widgetry")
    async with in_process(settings) as client:
        found = (await client.call_tool("deps", {"folder": str(Path.cwd()), "offline": True})).structured_content
    assert (found["runtime"], found["unresolved"]) == (["pyyaml"], ["no_such_widgetry"])
    assert [item["module"] for item in found["imports"]] == ["no_such_widgetry", "yaml"]
    assert [path.name for path in Path().iterdir()] == ["main.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
async def test_a_file_name_that_is_not_unicode_can_still_be_sent(settings):
    Path(os.fsdecode(b"caf\xe9.py")).write_text("import yaml")
    async with in_process(settings) as client:
        found = (await client.call_tool("deps", {"folder": str(Path.cwd()), "offline": True})).structured_content
    assert found["imports"][0]["path"] == "caf?.py"


async def test_bad_input_is_explained_before_anything_is_spent(server, settings):
    Path("mine.txt").write_text("mine")
    here = str(Path.cwd())
    async with in_process(settings) as client:
        for tool, arguments, complaint in [
            ("run", {"description": "Add.", "output_dir": here}, "is not empty"),
            ("run", {"description": "Add.", "output_dir": f"{here}/mine.txt"}, "is a file"),
            ("run", {"description": "Add.", "output_dir": "out"}, "absolute path"),
            ("run", {"description": "Add.", "tests": here}, "holds no test"),
            ("run", {"description": " "}, "either a description"),
            ("run", {"description": "Add.", "demo": "calculator"}, "either a description"),
            ("run", {"demo": "../other"}, "calculator"),
            ("check", {"folder": f"{here}/missing"}, "is not a folder"),
            ("check", {"folder": here, "pass_threshold": 101}, "100"),
            ("deps", {"folder": f"{here}/missing"}, "is not a folder"),
            ("deps", {"folder": here, "python": "twelve"}, "such as 3.12"),
        ]:
            result = await client.call_tool(tool, arguments)
            assert result.is_error
            assert complaint in result.content[0].text
    assert not server.requests
    assert not list(records())
    assert Workspace(Path()).snapshot() == {"mine.txt": b"mine"}


@pytest.mark.parametrize("number", [None, signal.SIGTERM])
async def test_stdout_holds_only_the_protocol_and_the_server_ends_in_mid_call(base, number):
    Path("test_slow.py").write_text("import time\ndef test_slow(): assert time.sleep(600)")
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "pipeline", "mcp", **pipes)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "check", "arguments": {"folder": str(Path.cwd())}, "_meta": {"progressToken": 1}}
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ):
        process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
    while json.loads(await process.stdout.readline()).get("params", {}).get("message") != "Running the tests":
        pass
    process.send_signal(number) if number else process.stdin.close()
    rest = await asyncio.wait_for(process.stdout.read(), 60)
    assert await process.wait() == (130 if number else 0)
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())
