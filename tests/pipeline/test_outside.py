"""Whole runs that involve the package index, web search and MCP servers."""

import json
import os
import sys
from pathlib import Path

import pytest

from pipeline.flow import carry_out
from pipeline.runs import Run, replay_of
from pipeline.settings import Settings
from tests.support import calc
from tests.support.index import PYTEST, MockIndex
from tests.support.llm import calls
from tests.support.tavily import MockTavily
from validation.imports import IndexUnavailable

USES_ACME = "from sumlib import total\n\n\n" + calc.CORE.replace("a + b", "total(a, b)")
HIT = {
    "title": "Summing in Python",
    "url": "https://blog.invalid/sums",
    "content": "It ships in Acme's arithmetic kit.",
}


@pytest.fixture
def index(tmp_path):
    with MockIndex(real=PYTEST) as index:
        index.add("acme-arithmetic", {"sumlib/__init__.py": "def total(a, b):\n    return a + b\n"})
        os.environ.update(index.environment, TRIVET_CACHE_DIR=str(tmp_path / "cache"))
        yield index


@pytest.fixture
def tavily():
    with MockTavily({"sumlib": [HIT]}) as tavily:
        os.environ.update(TAVILY_API_KEY=tavily.key, TAVILY_API_BASE=tavily.url)
        yield tavily


async def test_an_import_found_by_search_and_the_model_is_installed_locked_and_built(develop, server, index, tavily):
    advice = calls(("finish", {"distributions": ["invented-name", "acme-arithmetic"]}))
    report = await develop(engineer=[calc.code(USES_ACME)], adviser=[advice])
    assert report.verdict == "pass"
    assert HIT["content"] in server.seen_by("adviser")
    lock = Path(report.output_dir, "requirements.txt").read_text()
    assert lock.startswith("acme-arithmetic==")
    assert ("--hash=sha256:" in lock, "invented" in lock, "127.0.0.1" in lock) == (True, False, False)


async def test_an_invalid_import_goes_back_to_the_engineer_and_search_can_be_off(develop, server, index, tavily):
    report = await develop(engineer=[calc.code(USES_ACME), calc.code()], settings={"search": False})
    assert (report.verdict, report.iterations) == ("pass", 1)
    assert "Not finished yet:\n- adder/core.py:1: sumlib" in server.seen_by("engineer")
    assert not tavily.queries
    assert "web_search" not in server.seen_by("architect")


async def test_an_outage_of_the_index_is_not_blamed_on_the_code(develop, index):
    index.failures["sumlib"] = 503
    with pytest.raises(IndexUnavailable):
        await develop(engineer=[calc.code(USES_ACME)])
    assert not any(Path().iterdir())


async def test_roles_reach_the_web_and_granted_servers_but_a_replay_does_not(develop, server, tavily):
    script = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
    servers = {"s": {"command": sys.executable, "args": [script], "roles": ["engineer"]}}
    Path(os.environ["XDG_CONFIG_HOME"], "trivet").mkdir(parents=True)
    Path(os.environ["XDG_CONFIG_HOME"], "trivet", "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    report = await develop(
        architect=[calls(("web_search", {"query": "sumlib"}), *calc.spec().calls)],
        engineer=[calls(("mcp__s__2fast", {})), calc.code()],
    )
    assert (report.verdict, tavily.queries) == ("pass", ["sumlib"])
    assert "ran 2fast" in server.seen_by("engineer")
    assert "mcp__s" not in server.seen_by("tester")

    run = Run(Settings().budget())
    again = await carry_out(replay_of(report.run_id, Settings()), run)
    assert (again.verdict, tavily.queries) == ("pass", ["sumlib"])
    assert "ran 2fast" not in run.log.path.read_text()
