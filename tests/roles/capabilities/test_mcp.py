import asyncio
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from roles.capabilities import mcp
from roles.capabilities.mcp import Mcp, Server, legal_name
from roles.core.events import Noted
from tests.support.llm import calls

SCRIPT = str(Path(__file__).parents[2] / "support" / "mcp_server.py")
AWKWARD = Server(command=sys.executable, args=(SCRIPT,), env={"GIVEN": "${TO_BE_GIVEN}"})


async def use(rig, servers, *replies, deny=()):
    agent = await rig.agent(extra=[Mcp(servers, rig.root.parent)])
    agent.permissions.deny = deny
    rig.server.script(engineer=replies)
    async with agent:
        await agent.run("Work.")
    return [result.text for result in rig.results[:-1]]


def notes(rig):
    return [event.text for event in rig.events if isinstance(event, Noted)]


async def test_awkward_names_become_legal_and_unique_and_map_back(rig):
    names = ["2fast", "dotted.name", "dotted_name", "x" * 69 + "a", "x" * 69 + "b"]
    results = await use(rig, {"s": AWKWARD}, calls(*((legal_name("s", name), {}) for name in names)))
    assert results == [f"ran {name}" for name in names]
    offered = [tool["function"]["name"] for tool in rig.requests[0]["tools"]]
    assert len(set(offered)) == len(offered)
    assert all(re.fullmatch(r"[A-Za-z][\w-]{0,63}", name) for name in offered)
    assert "mcp__s__unusable" not in offered
    assert "unusable of s is left out" in notes(rig)[0]


async def test_a_program_starts_outside_the_workspace_without_keys_and_ends_with_the_agent(rig, monkeypatch):
    monkeypatch.setenv("TO_BE_GIVEN", "yes")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-x")
    (result,) = await use(rig, {"s": AWKWARD}, calls(("mcp__s__where", {})))
    assert result.split()[:3] == [str(rig.root.parent), "yes", "None"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(result.split()[3]), 0)


async def test_rules_errors_and_a_death_are_results(rig):
    tried = calls(*((f"mcp__s__{name}", {}) for name in ("where", "refuse", "die", "2fast")))
    results = await use(rig, {"s": AWKWARD}, tried, deny=["mcp__s__wh*"])
    assert [result.ok for result in rig.results] == [False, False, False, False, True]
    assert "forbids" in results[0]
    assert "Not today." in results[1]


async def test_broken_servers_do_not_stop_the_rest(rig, monkeypatch):
    monkeypatch.setattr(mcp, "START_S", 10)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        servers = {
            "absent": Server(command="no-such-program"),
            "crashing": Server(command=sys.executable, args=("-c", "raise SystemExit(1)")),
            "silent": Server(command=sys.executable, args=("-c", "import sys; sys.stdin.read()")),
            "down": Server(url=f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"),
            "empty": Server(),
            "s": AWKWARD,
        }
        assert await use(rig, servers, calls(("mcp__s__2fast", {}))) == ["ran 2fast"]
    assert {note.split()[3] for note in notes(rig) if "MCP server" in note} == servers.keys() - {"s"}


async def test_streamable_http(rig):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    process = await asyncio.create_subprocess_exec(sys.executable, SCRIPT, str(port), stderr=subprocess.PIPE)
    try:
        async for line in process.stderr:
            if b"running on" in line:
                break
        servers = {"s": Server(url=f"http://127.0.0.1:{port}/mcp")}
        assert await use(rig, servers, calls(("mcp__s__2fast", {}))) == ["ran 2fast"]
    finally:
        process.kill()
        await process.wait()


@pytest.fixture
def installed(tmp_path):
    """A real server from PyPI, in an environment of its own."""

    def installed(name):
        folder = tmp_path / name
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, folder], check=True)
        subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", folder, name], check=True)
        return Server(command=str(folder / "bin" / name))

    return installed


@pytest.fixture
def repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "repository"], check=True)
    (tmp_path / "repository" / "new.txt").touch()
    return str(tmp_path / "repository")


async def test_two_real_servers(rig, installed, repository):
    servers = {"time": installed("mcp-server-time"), "git": installed("mcp-server-git")}
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    asked = calls(("mcp__time__convert_time", noon), ("mcp__git__git_status", {"repo_path": repository}))
    time, status = await use(rig, servers, asked)
    assert not notes(rig)
    assert "T21:00" in json.loads(time)["target"]["datetime"]
    assert "new.txt" in status
