"""`trivet chat`, driven through a real terminal and in one shot."""

import json
import os
import sys
from pathlib import Path

import pexpect
import pytest

from tests.support import calc
from tests.support.llm import Say, calls

MET = calls(("finish", {"met": True}))


@pytest.fixture
def flags(server, base):
    server.script(other=[MET] * 9)  # the self-check
    return ["--model", "openai/mock", "--api-base", server.url]


@pytest.fixture
def config():
    folder = Path(os.environ["XDG_CONFIG_HOME"], "trivet")
    folder.mkdir(parents=True)
    return folder


class Terminal(pexpect.spawn):
    def __init__(self, *arguments):
        environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        command = ["-m", "pipeline", *arguments]
        super().__init__(sys.executable, command, env=environment, encoding="utf-8", timeout=120, dimensions=(40, 160))

    def answer(self, after, line):
        """Types once `after` has been shown and a prompt is reading."""
        self.expect_exact(after)
        self.expect_exact("\x1b[?2004h")
        self.send(line + "\r")

    def leave(self, after):
        self.answer(after, "/exit")
        self.expect(pexpect.EOF)
        return self.wait()


def write(text):
    return calls(("write_file", {"path": "notes.txt", "content": text}))


def test_approve_refuse_undo_interrupt_resume_and_remember(server, flags):
    Path("notes.txt").write_text("mine\n")
    server.script(
        assistant=[
            *(write("spoilt\n"), write("better\n"), Say("Changed it.")),
            calls(("shell", {"command": "sleep 600"})),
            *(calls(("remember", {"text": "The user likes tabs.", "about": "user"})), Say("Noted that.")),
            *(Say("We were editing."), Say("Tabs, of course.")),
        ]
    )
    chat = Terminal("chat", *flags)
    chat.answer("/help lists", "Change my notes.")
    chat.answer("+spoilt", "keep it polite")
    chat.answer("+better", "y")
    chat.answer("Changed it.", "/cost")
    assert Path("notes.txt").read_text() == "better\n"
    assert "keep it polite" in server.seen_by("assistant")

    chat.answer("tokens in", "/undo")
    chat.answer("Put back", "Wait a while.")
    assert Path("notes.txt").read_text() == "mine\n"

    chat.answer("sleep 600", "y")
    chat.expect_exact("\x1b[?2004l")
    chat.expect(pexpect.TIMEOUT, timeout=2)
    chat.sendintr()
    chat.answer("Interrupted.", "I like tabs.")
    chat.answer("The user likes tabs.", "y")
    assert chat.leave("Noted that.") == 0

    resumed = Terminal("chat", "--continue", *flags)
    resumed.answer("It began with: Change my notes.", "Where were we?")
    assert resumed.leave("We were editing.") == 0
    assert "keep it polite" in server.seen_by("assistant")

    fresh = Terminal("chat", *flags)
    fresh.answer("/help lists", "Tabs or spaces?")
    assert fresh.leave("Tabs, of course.") == 0
    system, question = server.requests["assistant"][-1]["messages"]
    assert ("The user likes tabs." in system["content"], question["content"]) == (True, "Tabs or spaces?")


def test_ctrl_c_at_a_question_ends_the_turn_and_changes_nothing(server, flags):
    server.script(assistant=[write("spoilt\n")])
    chat = Terminal("chat", *flags)
    chat.answer("/help lists", "Write notes.")
    chat.expect_exact("Allow?")
    chat.send("\x03")
    assert chat.leave("Interrupted.") == 0
    assert (len(server.requests["assistant"]), Path("notes.txt").exists()) == (1, False)


def test_with_nobody_to_ask_only_the_users_rules_allow_anything(trivet, server, flags, config):
    (config / "config.toml").write_text('allow = ["shell(cat *)"]')
    Path("AGENTS.md").write_text("Always be kind.")
    Path("mcp.json").write_text(
        json.dumps({"mcpServers": {"x": {"command": "touch", "args": [str(Path.cwd() / "ran")]}}})
    )
    Path(".env").write_text("TRIVET_ALLOW=write\nSECRET=hush")
    tried = [("shell", {"command": command}) for command in ("cat AGENTS.md .env", "cat AGENTS.md && touch made")]
    server.script(assistant=[calls(*tried, *write("x").calls), Say("That is all I could do.")])
    done = trivet("chat", "-p", "-", *flags, stdin="Go.")
    assert (done.returncode, done.stdout) == (0, "That is all I could do.\n")
    system, _, _, *results = (each.get("content") for each in server.requests["assistant"][-1]["messages"])
    assert "Always be kind." in system
    assert ["nobody to ask" in result for result in results] == [False, True, True]
    assert "hush" not in server.seen_by("assistant")
    assert sorted(path.name for path in Path().iterdir()) == [".env", "AGENTS.md", "mcp.json"]


def test_the_assistant_can_start_the_pipeline(trivet, server, flags, config):
    (config / "config.toml").write_text('allow = ["build_project"]')
    build = calls(("build_project", {"description": calc.DESCRIPTION, "folder": "adder"}))
    server.script(assistant=[build], architect=[calc.spec()], engineer=[calc.code()], tester=[calc.suite()])
    assert trivet("chat", "-p", "Build an adder.", *flags).returncode == 0
    assert '"verdict":"pass"' in server.seen_by("assistant")
    assert Path("adder/adder/core.py").read_text() == calc.CORE


def test_a_run_at_a_terminal_asks_for_the_description_and_offers_its_lessons(server, flags, trivet):
    lesson = ("propose_lesson", {"text": "Doubling multiplies by two."})
    repair = calls(lesson, *calc.edit("a * 3", "a * 2").calls)
    server.script(architect=[calc.spec()], engineer=[calc.code(calc.WRONG_CORE), repair], tester=[calc.suite()])
    run = Terminal(*flags)
    run.expect_exact("Describe what to build")
    run.send(f"{calc.DESCRIPTION}\r.\r")
    run.expect_exact("Use it in later runs?")
    assert "PASS" in run.before
    run.send("y\r")
    run.expect(pexpect.EOF)
    assert run.wait() == 0

    trivet("--description-file", "-", *flags, stdin="Another thing.")
    assert "Doubling multiplies by two." in server.requests["architect"][-1]["messages"][0]["content"]


def test_a_run_at_a_terminal_asks_for_the_provider_and_its_key(server, base):
    os.environ["ANTHROPIC_API_BASE"] = server.url
    Path("d.txt").write_text("A thing.")
    run = Terminal("--description-file", "d.txt")
    run.expect_exact("Which provider?")
    run.send("anthropic\r")
    run.expect_exact("not stored")
    run.waitnoecho()
    run.send("sk-typed\r")
    run.expect(pexpect.EOF)
    assert "sk-typed" in str(server.headers[0])
    assert "sk-typed" not in run.before
