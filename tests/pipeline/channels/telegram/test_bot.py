"""The bot with the real library, the real engine and a scripted model, against the loopback Bot API."""

import asyncio
import io
import re
import signal
import sys
import threading
import time
from contextlib import asynccontextmanager
from pathlib import Path
from zipfile import ZipFile

import pytest

from pipeline.channels.telegram import approvals, bot, config, room
from pipeline.channels.telegram.api import Conflict
from pipeline.channels.telegram.home import Home
from pipeline.errors import BadInput
from pipeline.records import records
from pipeline.schedules.schedule import Schedule
from pipeline.schedules.store import Store
from pipeline.schedules.timing import Timing
from pipeline.settings import Settings
from tests.support import calc
from tests.support.llm import Refuse, Say, calls
from tests.support.telegram import HANG_UP, PROXY_PAGE, SECRET, Refusal

# litellm silences this as it loads, but the bot's warm-up can outlast a test, and with it the filter.
pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

OWNER, COLLEAGUE, STRANGER, GROUP = 11, 22, 99, -100
RIVAL = Refusal(409, "Conflict: terminated by other getUpdates request")


@pytest.fixture
def log():
    return []


@pytest.fixture
def serve(telegram, server, base, log, monkeypatch):
    monkeypatch.setattr(bot, "PAUSE", 0.01)
    monkeypatch.setattr(room, "GAP", 0.05)
    server.script(other=[calls(("finish", {"met": True}))] * 9)  # the self-check
    settings = Settings(model="openai/mock", api_base=server.url, search=False)
    return lambda: bot.serve(config.load(), settings, log.append)


@asynccontextmanager
async def running(serving):
    task = asyncio.create_task(serving)
    try:
        yield
    finally:
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


@pytest.fixture
async def started(serve):
    async with running(serve()):
        yield


@pytest.fixture
def held():
    """A scripted reply that does not come until the test is over."""
    over = threading.Event()
    yield lambda _: over.wait() and Say("Too late.")
    over.set()


def write(text, path="notes.txt"):
    return calls(("write_file", {"path": path, "content": text}))


def unzipped(message):
    archive = ZipFile(io.BytesIO(message.document[1]))
    return {name: archive.read(name).decode() for name in archive.namelist()}


async def test_a_stranger_gets_no_answer_anywhere(telegram, started, server, log):
    telegram.write(STRANGER, "/start")
    telegram.write(STRANGER, "/build a thing", chat=GROUP)
    telegram.write(STRANGER, "Hello", date="unreadable")
    telegram.write(OWNER, "Hello", date="unreadable")
    telegram.write(OWNER, "/help@other_bot", chat=GROUP)
    telegram.write(OWNER, "/help@Trivet_bot", chat=GROUP)
    await telegram.read(GROUP, "/build makes")
    assert len(telegram.sent) == 1
    assert not server.requests
    assert log.count("Ignoring user 99, who is not on the allowlist.") == 1


async def test_only_an_allowlisted_user_can_approve_and_nobody_waits_meanwhile(telegram, started, server):
    server.script(assistant=[write("*mine*\n"), Say("Still here."), Say("Wrote it.")])
    telegram.write(OWNER, "Write my notes.", chat=GROUP)
    question = await telegram.read(GROUP, "asks: write_file notes.txt")
    assert "+*mine*" in question.text
    telegram.press(STRANGER, question, question.buttons["Allow"])
    telegram.write(STRANGER, "No way.", chat=GROUP, reply_to=question)
    telegram.write(COLLEAGUE, "Are you there?")
    await telegram.read(COLLEAGUE, "Still here.")
    assert not any(Home(GROUP).workspace.iterdir())
    assert "Write my notes." not in server.seen_by("assistant")

    telegram.press(OWNER, question, question.buttons["Allow"])
    await telegram.read(GROUP, "Wrote it.")
    assert (question.buttons, question.text.splitlines()[-1]) == ({}, "Allowed.")
    telegram.write(OWNER, "/files", chat=GROUP)
    assert unzipped(await telegram.read(GROUP, "workspace.zip")) == {"workspace/notes.txt": "*mine*\n"}
    telegram.write(COLLEAGUE, "/files")
    await telegram.read(COLLEAGUE, "The workspace is empty.")


async def test_a_refusal_a_reason_and_an_answer_for_the_session(telegram, started, server):
    long = "a line of a long file\n" * 400 + "the end\n"
    server.script(assistant=[write("one"), write("two"), write(long), write("more", "b.txt"), Say("Finished.")])
    telegram.write(OWNER, "Write my notes.")
    question = await telegram.read(OWNER, "+one")
    telegram.press(OWNER, question, question.buttons["Refuse"])
    telegram.write(OWNER, "Make it longer.", reply_to=await telegram.read(OWNER, "+two"))
    assert b"+the end" in (await telegram.read(OWNER, "question.txt")).document[1]
    question = await telegram.read(OWNER, "The whole question is in")
    assert "The user says: Make it longer." in server.seen_by("assistant")
    telegram.press(OWNER, question, question.buttons["For the session"])
    await telegram.read(OWNER, "Finished.")
    assert {path.name: path.read_text() for path in Home(OWNER).workspace.iterdir()} == {
        "notes.txt": long,
        "b.txt": "more",
    }


async def test_a_question_lapses_to_no_and_its_button_answers_no_later_one(telegram, started, server, monkeypatch):
    def second_try(_):
        monkeypatch.setattr(approvals, "LAPSE", 300)
        return write("two")

    monkeypatch.setattr(approvals, "LAPSE", 0.01)
    server.script(assistant=[write("one"), second_try])
    telegram.write(OWNER, "Write my notes.")
    await telegram.read(OWNER, "+two")
    lapsed = await telegram.read(OWNER, "No answer, so refused.")
    assert "did not answer in time" in server.seen_by("assistant")
    telegram.press(OWNER, lapsed, re.search(r'"callback_data": "(\w+)"', lapsed.form["reply_markup"])[1])
    await telegram.until(lambda: telegram.calls["answerCallbackQuery"])
    assert telegram.calls["answerCallbackQuery"][0]["text"] == "That question is closed."
    assert not any(Home(OWNER).workspace.iterdir())


async def test_a_session_survives_a_restart_until_a_new_one_is_asked_for(telegram, serve, server):
    server.script(assistant=[write("one"), Say("It was plum."), Say("No idea.")])
    async with running(serve()):
        telegram.write(OWNER, "The word is plum.")
        question = await telegram.read(OWNER, "+one")
    await telegram.read(OWNER, "shutting down")
    assert not question.buttons

    telegram.write(OWNER, "What was the word?")
    async with running(serve()):
        await telegram.read(OWNER, "It was plum.")
        assert server.seen_by("assistant").count("The word is plum.") == 1
        telegram.write(OWNER, "/new")
        await telegram.read(OWNER, "new session")

    async with running(serve()):
        telegram.write(OWNER, "And now?")
        await telegram.read(OWNER, "No idea.")
    assert "plum" not in server.seen_by("assistant")


async def test_stop_ends_the_turn_and_the_queue_but_not_the_chat(telegram, started, server, held):
    server.script(assistant=[held, Refuse(400, "Out of credit."), Say("Back again.")])
    telegram.write(OWNER, "Think for ever.")
    await telegram.until(lambda: server.requests["assistant"])
    telegram.write(OWNER, "Then do this.")
    await telegram.read(OWNER, "That will be next.")
    telegram.write(OWNER, "/stop")
    await telegram.read(OWNER, "Stopped.")
    telegram.write(OWNER, "Hello?")
    await telegram.read(OWNER, "Out of credit.")
    telegram.write(OWNER, "Hello?")
    await telegram.read(OWNER, "Back again.")
    assert "Then do this." not in server.seen_by("assistant")
    telegram.write(OWNER, "/commands")
    await telegram.read(OWNER, "/undo")


async def test_a_description_in_a_file_comes_back_as_a_verdict_and_a_zip(telegram, started, server):
    server.script(architect=[calc.spec()], engineer=[calc.code()], tester=[calc.suite()])
    telegram.faults["sendDocument"].append(HANG_UP)
    telegram.write(OWNER, "/build", file=f"\ufeff{calc.DESCRIPTION}\r\nNo café.\r\n".encode())
    await telegram.read(OWNER, "PASS: 6 of 6 tests (100%)")
    files = unzipped(await telegram.read(OWNER, "adder.zip"))
    assert files["adder/adder/core.py"] == calc.CORE
    assert {"adder/Dockerfile", "adder/REPORT.md"} <= files.keys()
    assert next(records()).started.description == f"{calc.DESCRIPTION}\nNo café."
    assert "gate: 6 of 6" in (await telegram.read(OWNER, "gate:")).text
    assert not any(Path().iterdir())


@pytest.mark.parametrize("from_outside", [False, True])
async def test_a_description_in_several_messages_is_one_run_which_can_be_stopped(
    telegram, started, server, held, from_outside
):
    server.script(architect=[held])
    telegram.write(OWNER, "/build " + "a" * 4000)
    telegram.write(OWNER, "and its end")
    await telegram.until(lambda: server.requests["architect"])
    (record,) = records()
    assert record.started.description == "a" * 4000 + "\nand its end"
    record.stop() if from_outside else telegram.write(OWNER, "/stop")
    await telegram.read(OWNER, "Stopped")
    assert record.status == "interrupted"


async def test_what_is_no_description_starts_no_run(telegram, started):
    for text, file, answer in [
        ("/build", None, "The description is empty."),
        ("/build", b"%PDF\0\xff", "my idea.txt is not UTF-8 text."),
        ("/build", b"a" * 300_000, "past the limit of 256 KiB"),
        ("What is this?", b"print(1)", "with the caption /build"),
    ]:
        telegram.write(OWNER, text, file=file)
        await telegram.read(OWNER, answer)
    assert len(telegram.calls["getFile"]) == 1
    assert not list(records())


async def test_polling_outlasts_trouble_and_answers_each_message_once(telegram, serve, log):
    limit = Refusal(429, "Too Many Requests", retry_after=1)
    telegram.faults["getUpdates"] += [HANG_UP, PROXY_PAGE, RIVAL, RIVAL, Refusal(502, "Bad Gateway"), limit]
    telegram.write(OWNER, "/help")
    async with running(serve()):
        await telegram.read(OWNER, "/build makes")
        await telegram.until(lambda: not telegram.pending)
    assert len(telegram.sent) == 1
    assert sum("trying again" in line for line in log) == 6
    assert SECRET not in "".join(log)


async def test_it_runs_the_schedules_too(telegram, serve):
    Path("empty.md").touch()
    timing = Timing.of("1h", "UTC", time.time() - 7200)
    Store().add(Schedule.of(Path(), name="beat", timing=timing, kind="heartbeat", text="empty.md"))
    async with running(serve()):
        await telegram.until(lambda: Store().get("beat").ending == "quiet")
    assert not telegram.sent


async def test_it_gives_way_to_another_program_that_holds_the_bot(telegram, serve):
    telegram.faults["getUpdates"] += [RIVAL] * 3
    with pytest.raises(Conflict, match="Another program is using this bot"):
        await serve()


async def test_a_second_process_is_refused(telegram, started, serve):
    await telegram.until(lambda: telegram.calls["getUpdates"])
    with pytest.raises(BadInput, match="already running"):
        await serve()


def test_the_command_refuses_to_start_without_an_allowlist(telegram, trivet):
    done = trivet("bot", TELEGRAM_ALLOWED_USERS="")
    assert done.returncode == 2
    assert "TELEGRAM_ALLOWED_USERS" in done.stderr
    assert not telegram.calls


async def test_the_command_answers_and_ends_on_a_signal(telegram):
    telegram.faults["getMe"].append(PROXY_PAGE)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "pipeline", "bot", stderr=asyncio.subprocess.PIPE
    )
    try:
        telegram.write(OWNER, "/start")
        await telegram.read(OWNER, "/build makes")
    finally:
        process.send_signal(signal.SIGTERM)
    said = (await process.communicate())[1].decode()
    assert process.returncode == 130
    assert said.startswith("@trivet_bot is listening to 11, 22.")
    assert said.endswith("trivet: Interrupted.\n")
    assert SECRET not in said
