"""Runs what is due. Any number of processes may do so at once.

A turn belongs to whoever moves the schedule's due time on, and is taken under a lock file, which the system frees when
its holder dies. So no turn is taken twice, no two overlap, and a run that is unfinished under a free lock was killed.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout

from pipeline import summary
from pipeline.channels.telegram import outbox
from pipeline.cleaning.runs import discard
from pipeline.errors import EXPECTED, BadInput
from pipeline.records import Record
from pipeline.report import Report
from pipeline.runs import Run, runs_folder
from pipeline.schedules.results import message
from pipeline.schedules.store import Ending, Entry, Store
from pipeline.schedules.work import Turn
from pipeline.settings import Settings
from roles.core.concurrency import together
from roles.core.log import UnreadableLog
from sandbox.engine import digest

POLL = 5.0  # seconds. Other processes add schedules, and a machine may sleep, so no longer wait can be trusted.
MAX_AT_ONCE = 4
FIRST_RETRY, LAST_RETRY = 60, 6 * 3600  # seconds until a result is offered to Telegram again
_OUTBOX = "the outbox"  # no schedule can have this name


async def keep_time(settings: Settings, notify: Callable[[str], None] = lambda _: None) -> None:
    """Run the schedules until cancelled. `notify` hears of each result, and of trouble."""
    await Scheduler(settings, notify).keep_time()


class Scheduler:
    def __init__(
        self, settings: Settings, notify: Callable[[str], None], clock: Callable[[], float] = time.time
    ) -> None:
        self._settings, self._notify, self._clock = settings, notify, clock
        self._store = Store()
        self._places = asyncio.Semaphore(MAX_AT_ONCE)
        self._trouble = ""

    async def keep_time(self) -> None:
        async with asyncio.TaskGroup() as ticks:  # a long turn must not hold up the others
            while True:
                ticks.create_task(self._surviving(self.tick()))
                await asyncio.sleep(POLL)

    async def tick(self) -> list[Ending]:
        """Run what is due now, and send what is waiting."""
        now = self._clock()
        wanted = [entry for entry in self._store.entries() if entry.due <= now or entry.is_unfinished]
        endings, _ = await together(together(*map(self._attend, wanted)), self._send())
        return list(filter(None, endings))

    async def run_now(self, name: str) -> Ending:
        """Out of turn. The next time stays as it is."""
        with self._holding(name) as is_ours:
            if not is_ours:
                raise BadInput(f"{name} is running already.")
            self._settle(entry := self._store.get(name))
            ending = await self._run(entry)
        await self._send()
        return ending

    async def _surviving(self, work: Coroutine[Any, Any, object]) -> None:
        """A full disk or a damaged store must not end a bot. The trouble is told once."""
        try:
            await work
            self._trouble = ""
        except EXPECTED as error:
            if str(error) != self._trouble:
                self._notify(f"Schedules cannot be kept: {error}")
            self._trouble = str(error)

    async def _attend(self, seen: Entry) -> Ending | None:
        name = seen.schedule.name
        with self._holding(name) as is_ours:
            if not is_ours:
                return None
            async with self._places:
                if not (entry := self._store.find(name)):  # read again, since it may have been run or removed meanwhile
                    return None
                self._settle(entry)
                if entry.due > self._clock() or not self._store.claim(entry, self._clock()):
                    return None
                ending = await self._run(entry)
                if (after := self._store.find(name)) and after.id == entry.id and after.due <= self._clock():
                    self._store.claim(after, self._clock())  # a time that came during the run is skipped
        await self._send()
        return ending

    async def _run(self, entry: Entry) -> Ending:
        run = Run(entry.schedule.budget())
        turn = Turn(entry.schedule, run, self._clock())
        self._store.begin(entry, run.id)
        try:
            await run.conduct(turn.take(self._settings))
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():  # or else only this run was told to stop
                raise
        except Exception:  # whatever it is, it is in the run's report, and the other schedules go on
            pass
        finally:
            summary.save(Record(run.folder))
            ending = self._conclude(entry, run.id, run.budget.spent.cost, may_be_quiet=not turn.changed)
        if ending == entry.ending == "quiet" and entry.run:
            discard(runs_folder() / entry.run)  # or a heartbeat would bury the run list
        return ending

    def _settle(self, entry: Entry) -> None:
        """Tell of a run whose process was killed."""
        if entry.run and entry.is_unfinished:
            self._conclude(entry, entry.run, cost=None, may_be_quiet=False)

    def _conclude(self, entry: Entry, run: str, cost: float | None, may_be_quiet: bool) -> Ending:
        report: Report | None = None
        with suppress(UnreadableLog):
            report = Record(runs_folder() / run).report
        ending: Ending = report.verdict if report else "interrupted"
        if ending == "pass" and entry.schedule.kind == "heartbeat" and may_be_quiet:
            self._store.finish(entry, "quiet", cost or 0.0, None)
            return "quiet"
        text = message(entry, run, ending, report)
        self._store.finish(entry, ending, cost or 0.0, text if entry.schedule.telegram else None)
        self._notify(text)
        return ending

    async def _send(self) -> None:
        """A message leaves the store only once Telegram has it. After a crash it may come twice."""
        with self._holding(_OUTBOX) as is_ours:
            while is_ours and (due := [each for each in self._store.unsent() if each.due <= self._clock()]):
                try:
                    await outbox.notify(due[0].text)
                except EXPECTED as error:
                    self._store.postpone(due[0], self._clock() + min(FIRST_RETRY * 2 ** due[0].tries, LAST_RETRY))
                    self._notify(f"A result could not be sent to Telegram, and is kept for another try. {error}")
                else:
                    self._store.mark_sent(due[0])

    @contextmanager
    def _holding(self, name: str) -> Iterator[bool]:
        """Whether the lock was free. It goes by name, so that it also holds for a schedule that is made anew."""
        lock = FileLock(self._store.folder / "locks" / digest(name), thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()
