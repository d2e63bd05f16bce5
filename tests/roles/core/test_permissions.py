import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest
from pydantic import BaseModel

from roles.capabilities.files import FileTools
from roles.capabilities.shell import Shell
from roles.core.capability import Capability
from roles.core.permissions import Answer, Grants, Nobody, Permissions
from roles.core.tool import Effect, Tool
from tests.support.crew import ASKING, FREE, call, crew_fixture, shell, write  # noqa: F401
from tests.support.llm import calls


class Dry(Shell):
    """The real tool, up to the point at which the command would start."""

    def __init__(self):
        super().__init__(None, FREE)

    def tools(self):
        return [replace(tool, run=ran) for tool in super().tools()]


class Note(BaseModel):
    text: str = ""


class Having(Capability):
    def __init__(self, effect):
        self.effect = effect

    def tools(self):
        return [Tool("act", Note, self.effect, ran, lambda note: note.text, concurrent=True)]


async def ran(_):
    return "ran"


@pytest.mark.parametrize(
    "command",
    [
        *(f"ls {joint} touch marker" for joint in ("&&", "||", ";", "|", "&", "\n")),
        *(f"ls {inner}" for inner in ("$(touch marker)", "`touch marker`", '"$(touch marker)"', "<(touch marker)")),
        "(ls; (touch marker))",
        "A=$(touch marker) ls",
        "env A=1 /usr/bin/'to'uch marker",
        "ls | xargs -n 1 touch",
        "sh -c 'ls; timeout 5 touch marker'",
    ],
)
async def test_a_denied_part_forbids_the_whole_command(crew, command):
    await crew.hire(Dry(), grants=ASKING, allow=["shell(ls *)", "shell"], deny=["shell(touch *)"])
    assert await crew.turn(shell(command)) == ["The user's rule `shell(touch *)` forbids this."]
    assert not crew.user.questions


@pytest.mark.parametrize("command", ["ls", "ls -l | wc -l", "ls 2>&1 >/dev/null", "ls > out/a", "./run.sh -v", "l's'"])
async def test_a_command_whose_parts_are_all_allowed_needs_no_answer(crew, command):
    allow = ["shell(ls *)", "exec(wc *)", "shell(> out/*)", "shell(./run.sh *)"]
    await crew.hire(Dry(), grants=ASKING, allow=allow)
    assert await crew.turn(shell(command)) == ["ran"]


@pytest.mark.parametrize(
    "command", ["ls; rm a", "ls > a", "ls >> out/../a", "./ls", "lsof", "PATH=. ls", "ls 'unclosed", "$X", "ls > $A"]
)
async def test_what_an_allow_rule_does_not_cover_goes_to_the_user_whole(crew, command):
    await crew.hire(Dry(), grants=ASKING, allow=["shell(ls *)", "shell(> out/*)"])
    assert await crew.turn(shell(command)) == ["Not approved."]
    assert [(each.title, each.preview) for each in crew.user.questions] == [(f"shell {command}", command)]


@pytest.mark.parametrize(
    ("grants", "allow", "deny", "result"),
    [
        (FREE, [], ["shell(rm *)"], "Not approved."),
        (ASKING, ["shell"], ["exec(rm *)"], "Not approved."),
        (FREE, [], ["read(private/*)"], "ran"),
        (ASKING, ["exec"], [], "ran"),
    ],
)
async def test_an_opaque_command_needs_approval_wherever_a_rule_might_apply(crew, grants, allow, deny, result):
    await crew.hire(Dry(), grants=grants, allow=allow, deny=deny)
    assert await crew.turn(shell('eval "$X"')) == [result]
    assert not any(question.for_session for question in crew.user.questions)


async def test_an_answer_holds_once_or_for_the_session_and_a_no_carries_its_reason(crew):
    crew.user.answers = ["once", "session", Answer("no", "Use make.")]
    await crew.hire(Dry(), grants=ASKING)
    results = await crew.turn(shell("ls"), shell("ls; pwd"), shell("pwd && ls"), shell("ls; rm a"))
    assert results == ["ran", "ran", "ran", "Not approved. Use make."]
    assert [question.for_session for question in crew.user.questions] == ["ls", "ls; pwd", "rm a"]


async def test_an_answer_for_the_session_covers_all_writes_but_lifts_no_rule(crew):
    crew.user.answers = ["session"]
    await crew.hire(FileTools(crew.workspace), grants=ASKING, deny=["write(docs)"])
    await crew.turn(write("a"), write("Docs/x"), write("b"), write(".env"), write(".git/hooks/pre-commit"))
    assert (crew.files().keys(), len(crew.user.questions)) == ({"a", "b"}, 1)


async def test_two_calls_at_once_do_not_ask_the_same_thing_twice(crew):
    crew.user.answers = [lambda: asyncio.sleep(0.01, "session")]
    await crew.hire(Having(Effect.NETWORK), grants=ASKING)
    assert await crew.turn(calls(("act", {}), ("act", {}))) == ["ran", "ran"]


async def test_with_nobody_to_ask_the_answer_is_no(crew):
    agent = await crew.hire(Dry(), grants=ASKING)
    agent.permissions.approver = Nobody()
    assert await crew.turn(shell("ls")) == ["Not approved. There is nobody to ask."]


async def test_what_outlasts_the_session_is_asked_every_time(crew):
    crew.user.answers = ["session"]
    await crew.hire(Having(Effect.PERSIST), allow=["*"])
    assert await crew.turn(call("act"), call("act")) == ["ran", "Not approved."]


async def test_no_rule_widens_a_role(crew):
    await crew.hire(Dry(), grants=Grants(), allow=["*"])
    assert await crew.turn(shell("ls")) == ["Your role has no exec access."]


@pytest.mark.parametrize(
    ("rule", "path", "is_denied"),
    [
        *((f"read({form})", "private/a/b", True) for form in ("private", "private/", "./private/*", "Private/**")),
        ("read_file(**/keys.txt)", "keys.txt", True),
        ("*(app/[id]/*)", "app/[id]/page.js", True),
        ("read(caf\u00e9/*)", "cafe\u0301/menu", True),
        ("read(private)", "private.txt", False),
        ("read(private/*)", "private", False),
        ("write(private/*)", "private/a", False),
    ],
)
def test_a_rule_on_a_path_holds_however_it_is_spelled(rule, path, is_denied):
    assert bool(Permissions(deny=[rule]).denying_path(Effect.READ, path)) == is_denied


def test_a_protected_path_is_protected_in_any_case():
    assert not replace(FREE, protected=("README.md",)).may_write("readme.MD")


def test_the_parser_is_not_loaded_without_a_rule_or_a_question():
    script = """
import asyncio, sys
from roles.capabilities.shell import Command, Effect, Grants, Shell
from roles.core.permissions import Permissions
grants = Grants(frozenset(Effect))
asyncio.run(Permissions(deny=["read(a)"]).check("a", grants, Shell(None, grants).tools()[0], Command(command="ls")))
sys.exit("tree_sitter" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
