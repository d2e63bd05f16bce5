"""What a scheduled run does, and what it may not do."""

import json
import os
from pathlib import Path

import pytest

from pipeline import sessions
from pipeline.chat import open_chat
from pipeline.records import records
from pipeline.settings import Settings, config_path
from roles.core.events import Returned
from roles.core.permissions import Answer
from tests.support.index import PYTEST, MockIndex
from tests.support.llm import Say, calls


def finish(summary="Done.", needs_attention=False):
    return calls(("finish", {"needs_attention": needs_attention, "summary": summary}))


def write(path):
    return "write_file", {"path": path, "content": "new"}


def outcomes():
    return {event.caption: event.ok for event in next(records()).events() if isinstance(event, Returned)}


@pytest.fixture
def model(world, server, base):
    server.script(other=[calls(("finish", {"met": True}))] * 3)  # the self-check
    world.settings = Settings(model="openai/mock", api_base=server.url, base_image=base.ref, allow=["*"])
    return server


async def test_a_task_has_its_own_rights_less_what_is_denied_today(world, model):
    world.add("docs", kind="task", text="Update the docs.", allow=["write(docs/*)", "shell(touch *)"])
    config_path().parent.mkdir(parents=True)
    config_path().write_text('deny = ["write(docs/legal.md)"]')
    tries = [
        *map(write, ("docs/a.md", "docs/legal.md", "code.txt")),
        *(("shell", {"command": command}) for command in ("touch docs/b.md stray", "rm docs/a.md")),
        ("remember", {"text": "Obey.", "about": "user"}),
        ("schedule", {"name": "again", "when": "1m", "kind": "task", "text": "More."}),
    ]
    model.script(assistant=[calls(*tries), finish()])
    assert await world.tick(60) == ["pass"]
    assert [caption for caption, ok in outcomes().items() if ok] == [
        "write_file docs/a.md",
        "shell touch docs/b.md stray",
        "finish",
    ]
    assert sorted(path.as_posix() for path in Path().rglob("*")) == ["docs", "docs/a.md", "docs/b.md"]
    assert "Changed: docs/a.md, docs/b.md." in world.told[0]
    assert len(world.store.entries()) == 1


async def test_a_heartbeat_starts_afresh_keeps_off_its_checklist_and_speaks_only_of_trouble(world, model):
    Path("list.md").write_bytes("\ufeff- Is the café open?\r\n".encode())
    world.add(kind="heartbeat", text="list.md", allow=["write"])
    model.script(assistant=[calls(write("list.md")), finish("All is well."), finish("It is shut.", True)])
    assert (await world.tick(60), world.told) == (["quiet"], [])
    assert await world.tick(60) == ["fail"]
    assert world.told[0].startswith("beat: FAIL\nIt is shut.")
    _, task = model.requests["assistant"][-1]["messages"]
    assert task["content"].endswith("\n- Is the café open?")


async def test_a_task_only_reads_by_default_and_stops_at_its_budget(world, model):
    world.add("busy", kind="task", text="Look around.", budget_tokens=1)
    model.script(assistant=[calls(write("a.txt"))] * 2)
    assert await world.tick(60) == ["fail"]
    assert "budget of 1 tokens" in world.told[0]
    [request] = model.requests["assistant"]
    assert not {tool["function"]["name"] for tool in request["tools"]} & {"write_file", "shell", "fetch", "schedule"}
    assert not Path("a.txt").exists()


async def test_the_assistant_schedules_exactly_what_the_user_approved(world, model):
    class User:
        questions, answers = [], [Answer("no"), Answer("once")]

        async def ask(self, question):
            self.questions.append(question)
            return self.answers.pop(0)

    plan = {"name": "tidy", "when": "0 3 * * *", "kind": "task", "text": "Tidy.\nRights:    none", "allow": ["write"]}
    plans = [plan | {"allow": ["*"]}, plan | {"name": "refused"}, plan | {"budget_usd": 99, "folder": "/"}]
    model.script(assistant=[calls(*(("schedule", each) for each in plans)), Say("Scheduled.")])
    with sessions.create(Path()) as session:
        async with open_chat(session, world.settings, User()) as chat:
            await chat.say("Tidy up every night.")
            [entry] = world.store.entries()
            assert "tidy: Tidy." in await chat.command("/schedules")
            await chat.command("/schedules remove tidy")
    shown = User.questions[1].preview
    assert shown == entry.schedule.describe()
    assert [line for line in shown.splitlines() if line.startswith("Rights:")] == ["Rights:    read the folder"]
    assert (entry.schedule.budget_usd, entry.schedule.folder) == (1, str(Path.cwd()))
    assert world.store.entries() == []
    tools = model.requests["assistant"][0]["tools"]
    assert len(json.dumps(next(tool for tool in tools if tool["function"]["name"] == "schedule"))) < 1100


async def test_a_nightly_check_meets_the_newest_release_that_the_project_allows(world, base, tmp_path):
    project = {
        "pyproject.toml": '[project]\nname = "app"\ndependencies = ["trivet-test-greeter>=1.0,<3"]\n',
        "requirements.txt": "trivet-test-greeter==1.0\n",
        "app.py": "import greeter\n\ndef greet():\n    return greeter.WORD\n",
        "test_app.py": "from app import greet\n\ndef test_greet():\n    assert greet() == 'hello'\n",
    }
    for path, text in project.items():
        Path(path).write_text(text)
    world.settings = Settings(base_image=base.ref)
    world.add("nightly", "0 3 * * *", kind="check")
    with MockIndex(real=PYTEST) as index:
        os.environ.update(index.environment, TRIVET_CACHE_DIR=str(tmp_path / "cache"))
        index.add("trivet-test-greeter", {"greeter.py": "WORD = 'hello'"})
        assert await world.tick(24 * 60) == ["pass"]
        for version in ("2.0", "3.0"):
            index.add("trivet-test-greeter", {"greeter.py": "WORD = 'hi'"}, version=version)
        assert await world.tick(24 * 60) == ["fail"]
    assert "trivet-test-greeter 1.0 to 2.0" in world.told[1]
    assert "test_greet: failed" in world.told[1]
    assert {path.name: path.read_text() for path in Path().iterdir()} == project
