"""Hands out the jobs, a few at a time, and books what comes of each. Only this writes in the batch's folder."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import pairwise
from typing import Protocol

from pipeline.batch.journal import Journal, Result
from pipeline.batch.orders import Order
from pipeline.batch.work import Outcome, crashed
from pipeline.delivery import deliver
from pipeline.events import Ended, Started
from pipeline.records import Record
from pipeline.runs import LOG, new_folder, runs_folder
from roles.core.concurrency import together
from roles.core.events import Event, Noted, Replied
from roles.core.log import Listener, Log, UnreadableLog
from roles.core.model import Usage

PROJECTS = "projects"
MAX_REASON = 1000


class Crew(Protocol):
    async def exhausted(self) -> str | None:
        """Which limit of the batch's budget has been reached, if any."""

    async def do(self, order: Order, record: Record, listener: Listener) -> Outcome:
        """Afterwards the record holds the run's log and its project."""


class Dispatcher:
    def __init__(
        self, crew: Crew, journal: Journal, notify: Callable[[str], None], on_result: Callable[[Result], None]
    ) -> None:
        self._crew, self._journal, self._notify, self._on_result = crew, journal, notify, on_result

    async def run(self, orders: Sequence[Order], at_once: int) -> None:
        waiting = iter(orders)

        async def lane() -> None:
            for order in waiting:
                if reason := await self._crew.exhausted():
                    self._notify(f"No further job starts: {reason}.")
                    return
                await self._see_through(order)

        await together(*(lane() for _ in range(min(at_once, len(orders)))))

    async def _see_through(self, order: Order) -> None:
        before = self._journal.result_of(order)
        record = _record_of(before)
        begun = before.model_copy(update={"status": "stopped", "reason": "Interrupted.", "run_id": record.id})
        self._journal.record(begun)
        try:
            result = _measured(begun, record, await self._crew.do(order, record, self._hear))
            result = self._delivered(result, record) if result.is_over else result
        except asyncio.CancelledError:
            self._journal.record(_measured(begun, record, Outcome("stopped", begun.reason)))
            raise
        except Exception as error:
            result = _measured(begun, record, crashed(error))
        self._journal.record(result)
        self._on_result(result)

    def _delivered(self, result: Result, record: Record) -> Result:
        if not (report := record.report):
            return result
        result = result.model_copy(update={"score": report.score, "iterations": report.iterations})
        if not (files := record.project()):
            return result
        home = self._journal.folder
        target = deliver(files, None, home / PROJECTS / _file_name(result.model) / _file_name(result.id))
        Log(record.log, resume=True).append(Ended(report=report.model_copy(update={"output_dir": str(target)})))
        return result.model_copy(update={"project": target.relative_to(home).as_posix()})

    def _hear(self, event: Event) -> None:
        if isinstance(event, Noted):
            self._notify(event.text)


def _record_of(result: Result) -> Record:
    """The run that the job has begun, unless that is damaged or has been cleaned away."""
    with suppress(UnreadableLog):
        if result.run_id and (record := Record(runs_folder() / result.run_id)).events():
            return record
    folder = new_folder(runs_folder())
    Log(folder / LOG)
    return Record(folder)


def _measured(begun: Result, record: Record, outcome: Outcome) -> Result:
    """From the log, which outlasts a crash and spans every resumption."""
    events: list[Event] = []
    with suppress(UnreadableLog):
        events = record.events()
    usage = sum((event.reply.usage for event in events if isinstance(event, Replied)), Usage())
    steps = pairwise(event for event in events if not isinstance(event, Noted))
    seconds = sum(later.at - earlier.at for earlier, later in steps if not isinstance(later, Started))
    facts = {"usage": usage, "seconds": round(seconds, 2), "reason": outcome.reason[:MAX_REASON]}
    return begun.model_copy(update=asdict(outcome) | facts)


def _file_name(text: str) -> str:
    """Names that come out alike are numbered on delivery."""
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:60] or "job"
