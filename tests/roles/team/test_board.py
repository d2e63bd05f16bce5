import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from roles.core.budget import OutOfBudget
from roles.core.concurrency import together
from roles.core.log import UnreadableLog
from roles.team import Board, serve
from roles.team.board import MAX_DEATHS
from roles.team.store import Refused

CLAIMER = """
import asyncio, pathlib, sys, time
from roles.team import Board, serve

async def turn(task):
    print(task.id)
    time.sleep(0.001)

board = Board(pathlib.Path(sys.argv[1]))
print("ready", flush=True)
sys.stdin.read()
asyncio.run(serve(sys.argv[2], board, turn))
"""


@pytest.fixture
def board():
    with closing(Board()) as board:
        yield board


def test_a_claim_takes_ones_own_task_first_and_never_a_blocked_or_foreign_one(board):
    board.create("blocker", owner="b")
    board.create("blocked", after=[1])
    board.create("free")
    board.create("own", owner="a")
    assert [board.claim("a").title, board.claim("a").title, board.claim("a")] == ["own", "free", None]
    board.complete(board.claim("b"))
    assert board.claim("a").title == "blocked"


@pytest.mark.parametrize(("after", "why"), [([3], "itself"), ([1], "itself"), ([9], "no task 9")])
def test_a_cycle_or_an_unknown_task_is_refused_and_changes_nothing(board, after, why):
    before = [board.create("a"), board.create("b", after=[1]), board.create("c", after=[2])]
    with pytest.raises(Refused, match=why):
        board.update(1, title="changed", after=after)
    with pytest.raises(Refused):
        board.create("d", after=[9])
    assert board.tasks() == before


def test_opening_a_task_again_frees_it_and_blocks_those_after_it(board):
    board.create("a")
    board.create("b", after=[1])
    task = board.claim("x")
    with pytest.raises(Refused, match="x is at work"):
        board.update(1, owner="y")
    board.complete(task, "Did it.")
    assert (board.get(1).report, board.get(2).is_blocked) == ("Did it.", False)
    assert (board.update(1, status="pending").owner, board.get(2).is_blocked) == (None, True)


def test_a_former_holder_cannot_end_a_task(board):
    board.create("a")
    stale = board.claim("x")
    board.release("x")
    held = board.claim("y")
    board.complete(stale)
    assert board.get(1) == held


async def test_a_teammate_waits_for_a_member_but_not_for_someone_who_is_absent(board):
    board.create("first", owner="b")
    board.create("second", after=[1], owner="a")
    board.create("stranded", owner="absent")
    board.create("never", after=[3])
    done = []

    async def turn(task):
        await asyncio.sleep(0.01)
        done.append((task.title, task.owner))

    await together(serve("a", board, turn), serve("b", board, turn))
    assert (done, board.members()) == ([("first", "b"), ("second", "a")], [])


async def test_a_task_that_kills_its_takers_fails_and_the_rest_go_on(board):
    board.create("poison")
    board.create("after it", after=[1])
    board.create("harmless")

    async def turn(task):
        await asyncio.sleep(0)
        if task.title == "poison":
            raise ValueError

    ends = await asyncio.gather(*(serve(f"t{n}", board, turn) for n in range(6)), return_exceptions=True)
    assert sum(isinstance(end, ValueError) for end in ends) == MAX_DEATHS
    assert [task.status for task in board.tasks()] == ["failed", "pending", "done"]


@pytest.mark.parametrize("ending", [asyncio.CancelledError, OutOfBudget])
async def test_an_interruption_releases_a_task_and_is_not_held_against_it(board, ending):
    created = board.create("a")

    async def turn(task):
        raise ending

    for _ in range(MAX_DEATHS):
        with pytest.raises(ending):
            await serve("x", board, turn)
    assert board.get(1) == created


def test_processes_never_claim_the_same_task(tmp_path):
    path = tmp_path / "é b" / "team.sqlite"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    claimers = [subprocess.Popen([sys.executable, "-c", CLAIMER, path, f"p{n}"], **pipes) for n in range(4)]
    assert [each.stdout.readline() for each in claimers] == ["ready\n"] * 4
    with closing(Board(path)) as board:
        for number in range(1, 601):
            board.create("t", after=[number - 50] if number > 50 else [])
        for each in claimers:
            each.stdin.close()
        claimed = [int(line) for each in claimers for line in each.stdout]
        assert [each.wait() for each in claimers] == [0] * 4
        assert (sorted(claimed), board.tally()) == (list(range(1, 601)), "600 done")
        assert len({task.owner for task in board.tasks()}) > 1


def test_a_newer_or_damaged_file_is_named_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as database:
        database.execute("PRAGMA user_version = 99")
    (tmp_path / "damaged").write_text("not a database " * 20)
    for name in ("newer", "damaged"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UnreadableLog, match=f"{name}.* {name}"):
            Board(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
