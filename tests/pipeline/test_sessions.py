import os
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from pipeline import sessions
from pipeline.cli.memory import memory
from pipeline.cli.sessions import sessions as sessions_command
from pipeline.errors import BadInput
from pipeline.runs import memory_store
from roles.capabilities.files import FileTools
from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.events import Told
from roles.core.role import Prose, Role
from roles.models.provider import ModelOptions, Provider
from sandbox.workspace import Workspace
from tests.support.llm import Say, calls


def said(*texts, folder=".", at=None):
    with sessions.create(Path(folder)) as session:
        for text in texts:
            session.log.append(Told(agent="assistant", text=text))
    if at:
        os.utime(session.log.path, (at, at))
    return session


def invoke(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


async def test_a_session_killed_in_mid_write_resumes_with_a_valid_history(server):
    model = await Provider.open("openai/mock", ModelOptions(api_base=server.url), print)

    async def turn(session, text):
        role = Role("Help.", Prose, [FileTools(Workspace(session.workspace))])
        agent = Agent("assistant", role, model, session.log, Budget(), history=session.history("assistant"))
        return (await agent.run(text)).text

    server.script(other=[calls(("list_files", {}), ("list_files", {})), Say("Lost."), Say("Again."), Say("Still.")])
    with sessions.create(Path()) as session:
        session.log.append(Told(agent="explorer", text="A child's task."))
        await turn(session, "My name is Zoë.")
    content = session.log.path.read_bytes()
    session.log.path.write_bytes(content[: content.rindex(b'"returned"')])
    for expected in ("Again.", "Still."):
        with sessions.reopen(sessions.latest(Path())) as resumed:
            assert await turn(resumed, "Go on.") == expected
    seen = server.seen_by("other")
    assert [seen.count(text) for text in ("Zoë", "Interrupted", "Again.", "Lost.", "child")] == [1, 1, 1, 0, 0]


def test_the_latest_is_the_last_used_in_that_folder_that_can_be_resumed():
    used = said("Older, but used later.", at=2000)
    said("Newer.", at=1000)
    said("Elsewhere.", folder="..")
    said()
    said("Damaged.").log.path.write_text("{")
    assert sessions.latest(Path()) == used.id
    with pytest.raises(BadInput, match="no session to resume"):
        sessions.latest(Path("other"))


def test_an_id_may_be_shortened_but_must_name_one_session():
    first, _ = said("One."), said("Two.")
    with sessions.reopen(first.id[-6:]) as session:
        assert session.title == "One."
    for id_ in ("2", "../runs", "*"):
        with pytest.raises(BadInput, match="trivet sessions"), sessions.reopen(id_):
            pass


def test_a_session_is_open_in_one_place_at_a_time():
    with sessions.create(Path()) as session, pytest.raises(BadInput, match="another"), sessions.reopen(session.id):
        pass


def test_sessions_are_listed_and_searched():
    assert "no sessions" in invoke(sessions_command).stderr
    first, second = said("Fix the\nparser.", "The CAFÉ\n(menu) is wrong.", at=1000), said("\x1b[2JOther work.")
    newer, older = invoke(sessions_command).stdout.splitlines()
    assert (newer.split()[0], older.split()[0]) == (second.id, first.id)
    assert older.endswith(f"{Path.cwd()}  Fix the parser.")
    assert "\x1b" not in newer
    [hit] = invoke(sessions_command, "--search", "café (menu").stdout.splitlines()
    assert hit.endswith("The CAFÉ (menu) is wrong.")
    assert invoke(sessions_command, "--search", "absent").stdout == ""


def test_the_memory_command():
    assert invoke(memory).stdout == "Nothing is remembered.\n"
    invoke(memory, "add", "Prefer", "tabs.")
    invoke(memory, "add", "--project", "Uses uv.")
    memory_store().propose("Round last.", "run-1")
    assert "Proposed by run run-1" in invoke(memory, "list").stdout
    for arguments in (("accept", "3"), ("edit", "1", "Prefer spaces.")):
        assert invoke(memory, *arguments).exit_code == 0
    assert [entry.text for entry in memory_store().recall(Path(".."))] == ["Prefer spaces.", "Round last."]
    for arguments in (("forget", "9"), ("add", " "), ("edit", "x", "y"), ("sing",), ("--project",)):
        refused = invoke(memory, *arguments)
        assert (refused.exit_code, refused.stderr[:8]) == (2, "trivet: ")
