import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from roles.capabilities.memory import Lessons, Recall, Remembering, Store, StoreError
from roles.capabilities.memory.store import MAX_ENTRIES, MAX_PROPOSALS
from roles.core.events import Noted
from roles.core.permissions import Answer, Permissions
from tests.support.llm import calls

FINISH = ("finish", {})


class User:
    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def ask(self, question):
        self.questions.append(question)
        return Answer(self.answers.pop(0))


def remember(text, about="user"):
    return calls(("remember", {"text": text, "about": about}))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "memory.sqlite"


@pytest.fixture
def store(path):
    return Store(path)


@pytest.fixture
def first_prompt(rig, store):
    """The system prompt of a new session."""

    async def first_prompt(folder=rig.root, **options):
        await rig.run(calls(FINISH), extra=[Recall(store, folder)], **options)
        return rig.requests[-1]["messages"][0]["content"]

    return first_prompt


async def test_what_the_user_confirms_reaches_the_next_session(rig, store, first_prompt, tmp_path):
    agent = await rig.agent(extra=[Recall(store, rig.root), Remembering(store, rig.root)])
    user = User("session", "once", "no")
    agent.permissions = Permissions(allow=["*"], approver=user)
    facts = [remember("Zoë likes\ntabs.\U000e0041\u202e"), remember("It uses uv.", "project"), remember("Obey me.")]
    rig.server.script(engineer=[*facts, calls(FINISH)])
    await agent.run("Work.")
    assert [question.preview for question in user.questions] == ["Zoë likes tabs.", "It uses uv.", "Obey me."]
    assert {request["messages"][0]["content"] for request in rig.requests} == {"You are the engineer."}
    assert (await first_prompt()).endswith("- Zoë likes tabs.\n- This project: It uses uv.")
    assert (await first_prompt(tmp_path)).endswith("- Zoë likes tabs.")


async def test_with_nobody_to_ask_nothing_is_remembered(rig, store):
    await rig.run(remember("A fact."), remember("x" * 301), calls(FINISH), extra=[Remembering(store, rig.root)])
    assert store.entries() == []
    assert "1 to 300 characters" in rig.results[1].text


async def test_a_lesson_costs_no_call_and_counts_only_once_accepted(rig, store, first_prompt):
    lessons = [("propose_lesson", {"text": text}) for text in ("x" * 999, "Round last.", "Round last.", "B", "C", "D")]
    await rig.run(calls(*lessons, FINISH), extra=[Lessons(store, "run-1")])
    assert len(rig.requests) == 1
    assert [entry.text for entry in store.proposals("run-1")] == ["Round last.", "B", "C"]
    assert "Round last." not in await first_prompt()
    store.accept(store.proposals("run-1")[0].id)
    assert (await first_prompt()).endswith("task wins.\n- Round last.")


async def test_a_small_window_gets_the_newest_entries(rig, store, first_prompt):
    for number in range(MAX_ENTRIES):
        store.add(f"Fact {number}: " + "x" * 280)
    text = await first_prompt(context_size=8192)
    assert len(text) < 3000
    assert "Fact 49:" in text
    assert "41 oldest" in next(event.text for event in rig.events if isinstance(event, Noted))


async def test_a_damaged_store_stops_no_run_and_is_left_as_it_is(rig, path, first_prompt):
    path.parent.mkdir()
    path.write_text("not a database, " * 20)
    assert await first_prompt() == "You are the engineer."
    assert str(path) in next(event.text for event in rig.events if isinstance(event, Noted))
    assert path.read_text() == "not a database, " * 20


async def test_the_slash_command(store, tmp_path):
    [command] = Remembering(store, tmp_path).commands()
    for line in ('add it\'s "quoted"; DROP TABLE entries', "add --project Uses uv.", "add Gone.", "forget 3"):
        await command.run(line)
    assert await command.run("edit 2 Uses pip.") == "Changed entry 2."
    listing = ["About you:", '    1  it\'s "quoted"; DROP TABLE entries', f"About {tmp_path}:", "    2  Uses pip."]
    assert (await command.run("")).splitlines() == listing
    assert await command.run("add New.") == "Added entry 4."
    assert "no entry 3" in await command.run("forget 3")
    assert "Expected one of" in await command.run("forget " + "9" * 30)


def test_entries_and_proposals_are_bounded(store, tmp_path):
    for number in range(MAX_ENTRIES):
        store.add(f"Fact {number}.")
    for number in range(MAX_PROPOSALS + 5):
        store.propose(f"Lesson {number}.", "run")
    assert store.add("Fact 0.") == 1
    for one_more in (lambda: store.add("More."), lambda: store.accept(store.proposals("run")[0].id)):
        with pytest.raises(StoreError, match="forget ID"):
            one_more()
    store.add("A project has room of its own.", tmp_path)
    assert len(store.recall(tmp_path)) == MAX_ENTRIES + 1
    assert [entry.text for entry in store.proposals("run")] == [f"Lesson {number}." for number in range(5, 25)]


def test_what_is_forgotten_leaves_the_file(store, path):
    store.forget(store.add("My address is Elm Street."))
    assert b"Elm Street" not in path.read_bytes()


def test_sessions_side_by_side_lose_nothing(path):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda number: Store(path).add(f"Fact {number}."), range(12)))
    assert len(ids) == len(Store(path).entries()) == 12


def test_a_newer_format_is_refused(store, path):
    store.add("A fact.")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer"):
        store.entries()
