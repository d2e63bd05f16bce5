"""When schedules run, and what becomes of their results."""

import asyncio
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from pipeline.errors import BadInput
from pipeline.records import records
from pipeline.report import Report
from pipeline.schedules.timing import Timing
from tests.support.index import EVERYTHING, HANG, MockIndex
from tests.support.telegram import TOKEN, BotApi, Refusal


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@pytest.fixture
def slow(monkeypatch):
    """Checks that last until `slow.set()`."""
    release = asyncio.Event()
    release.begun = []

    async def check(*_):
        release.begun.append(1)
        await release.wait()
        return Report(verdict="pass")

    Path("pyproject.toml").touch()
    monkeypatch.setattr("pipeline.schedules.work.check_fresh", check)
    return release


@pytest.mark.parametrize(
    ("when", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27 23:00Z", ["03:00 CEST"]),
        ("30 2 * * *", "2027-10-30 23:00Z", ["02:30 CEST"]),
        ("30 2 * * *", "2027-10-31 01:00Z", []),
        ("0 * * * *", "2027-03-27 23:00Z", ["01:00 CET", "03:00 CEST", "04:00 CEST"]),
        ("0 * * * *", "2027-10-30 23:00Z", ["02:00 CEST", "02:00 CET", "03:00 CET"]),
        ("90m", "2027-10-30 23:00Z", ["02:30 CEST", "03:00 CET"]),
    ],
)
async def test_a_change_of_daylight_saving_neither_drops_nor_doubles_a_run(world, when, start, expected):
    world.set(start)
    timing = world.add(when=when).schedule.timing
    assert [timing.show(world.now)[11:] for _ in range(12) if await world.tick(15)] == expected


def test_a_nightly_time_comes_once_on_each_day_of_a_year(world):
    world.set("2027-01-01 00:00+01:00")
    timing, moment = Timing.of("30 2 * * *", "Europe/Berlin", world.now), world.now
    days = [timing.show(moment := timing.after(moment))[:10] for _ in range(365)]
    assert (len(set(days)), days[-1]) == (365, "2027-12-31")


@pytest.mark.parametrize(("when", "due"), [("1h", "2027-02-03 14:00 CET"), ("0 3 * * *", "2027-02-04 03:00 CET")])
async def test_a_month_of_downtime_is_made_up_for_by_one_run(world, when, due):
    timing = world.add(when=when).schedule.timing
    assert await world.tick(59) == []
    assert [await world.tick(30 * 24 * 60 - 40), await world.tick(1)] == [["quiet"], []]
    assert timing.show(world.store.get("beat").due) == due


async def test_a_clock_that_is_set_back_repeats_nothing(world):
    world.add()
    assert [await world.tick(60), await world.tick(-30), await world.tick(30)] == [["quiet"], [], []]


def test_a_turn_can_be_claimed_once(world):
    entry = world.add()
    assert [world.store.claim(entry, entry.due) for _ in range(2)] == [True, False]


async def test_a_long_run_is_not_joined_by_another_and_skips_the_times_that_it_covers(world, slow):
    world.add("long", kind="check")
    world.add("beat")
    first = asyncio.create_task(world.tick(60))
    await until(lambda: slow.begun)
    assert await world.tick(60) == ["quiet"]
    with pytest.raises(BadInput, match="running already"):
        await world.scheduler().run_now("long")
    slow.set()
    assert (await first, await world.tick(), len(slow.begun)) == (["pass", "quiet"], [], 1)


async def test_removing_a_schedule_stops_its_run_and_not_the_scheduler(world, slow):
    world.add("long", kind="check")
    ticking = asyncio.create_task(world.tick(60))
    await until(lambda: slow.begun)
    world.store.remove("long")
    assert (await ticking, world.store.entries()) == (["interrupted"], [])


async def test_keeping_time_outlasts_trouble_and_ends_its_runs_when_cancelled(world, slow, monkeypatch):
    monkeypatch.setattr("pipeline.schedules.scheduler.POLL", 0.01)
    world.add("long", kind="check")
    path = world.store.folder / "schedules.sqlite"
    sound = path.read_bytes()
    path.write_bytes(b"damaged" * 100)
    keeping = asyncio.create_task(world.scheduler().keep_time())
    await until(lambda: world.told)
    path.write_bytes(sound)
    world.now += 3600
    await until(lambda: slow.begun)
    keeping.cancel()
    with pytest.raises(asyncio.CancelledError):
        await keeping
    assert ["cannot be kept" in world.told[0], "INTERRUPTED" in world.told[1], len(world.told)] == [True, True, 2]
    assert [record.status for record in records()] == ["interrupted"]


async def test_two_processes_take_a_turn_once_and_a_kill_is_told_of(world, base, tmp_path):
    Path("pyproject.toml").touch()
    world.set("2020-01-01 00:00Z")
    world.add("nightly", "1d", kind="check", telegram=True)
    with MockIndex() as index:
        index.failures[EVERYTHING] = HANG
        own = {"TRIVET_CACHE_DIR": str(tmp_path / "cache"), "TRIVET_BASE_IMAGE": base.ref}
        command = [sys.executable, "-m", "pipeline", "schedule", "tick"]
        environment = os.environ | index.environment | own
        processes = [await asyncio.create_subprocess_exec(*command, env=environment) for _ in range(2)]
        try:
            await until(lambda: index.requests and 0 in [process.returncode for process in processes])
            assert await world.tick(10**7) == [], "its next time has come, but it is still running"
            assert [record.status for record in records()] == ["running"]
        finally:
            for process in processes:
                if process.returncode is None:
                    process.kill()
                await process.wait()
    world.set("2020-01-01 00:00Z")
    assert [await world.tick(), await world.tick()] == [[], []]
    assert [record.status for record in records()] == ["interrupted"]
    assert [message.text.splitlines()[0] for message in world.store.unsent()] == ["nightly: INTERRUPTED"]


async def test_quiet_beats_say_nothing_and_leave_one_run(world):
    world.add(telegram=True)
    assert [await world.tick(60) for _ in range(3)] == [["quiet"]] * 3
    assert (world.told, world.store.unsent()) == ([], [])
    assert [record.id for record in records()] == [world.store.get("beat").run]


async def test_a_result_waits_until_telegram_takes_it(world):
    world.add(when="1d", telegram=True)
    Path("empty.md").unlink()
    assert await world.tick(24 * 60) == ["error"]
    assert "kept for another try" in world.told[-1]
    async with BotApi() as api:
        os.environ.update(TELEGRAM_BOT_TOKEN=TOKEN, TELEGRAM_ALLOWED_USERS="7", TELEGRAM_BOT_SERVER=api.url)
        api.faults["sendMessage"].append(Refusal(403, "Forbidden"))
        asked = []
        for _ in range(5):
            await world.tick(1)
            asked.append(len(api.calls["sendMessage"]))
    assert asked == [1, 1, 2, 2, 2]
    [sent] = api.sent
    assert sent.text.startswith("beat: ERROR\nA heartbeat needs empty.md")
    assert sent.text.endswith(f"trivet runs {next(records()).id}")


def test_a_newer_store_is_refused(world):
    world.add()
    with closing(sqlite3.connect(world.store.folder / "schedules.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(BadInput, match="newer Trivet"):
        world.store.entries()
