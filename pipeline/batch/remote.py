"""What runs on the nodes of a Ray cluster. Each uses its own engine, caches and keys: none of these is sent."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from pipeline.batch.orders import Limits, Order
from pipeline.batch.work import Outcome, work
from pipeline.casting import Troupe
from pipeline.records import Record
from pipeline.runs import PROJECT
from roles.core.budget import Budget
from roles.core.model import Usage
from sandbox.workspace import Files, Workspace

REPORT_EVERY_S = 0.1


class Commons:
    """The actor that keeps the budget and the paces for all workers."""

    def __init__(self, limits: Limits) -> None:
        self._budget, self._pacer_of = limits.budget(), limits.pacers()

    async def exhausted(self) -> str | None:
        return self._budget.exhausted

    async def charge(self, usage: Usage) -> None:
        self._budget.charge(usage)

    async def pace(self, model: str, method: str, amount: float) -> None:
        await getattr(self._pacer_of(model), method)(amount)


class _SharedBudget(Budget):
    """Asks the commons before each step, and whenever the run has moved on."""

    def __init__(self, commons: Any) -> None:
        super().__init__()
        self._commons = commons
        self._charges: list[Any] = []
        self._reason: str | None = None

    def charge(self, usage: Usage) -> None:
        self._charges.append(self._commons.charge.remote(usage))

    @property
    def exhausted(self) -> str | None:
        return self._reason

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        await self.catch_up()
        async with super().step():
            yield

    async def catch_up(self) -> None:
        while self._charges:
            await self._charges.pop()
        self._reason = await self._commons.exhausted.remote()


@dataclass(frozen=True)
class _SharedPace:
    commons: Any
    model: str

    async def admit(self, tokens: int) -> None:
        await self.commons.pace.remote(self.model, "admit", tokens)

    async def settle(self, tokens: int) -> None:
        await self.commons.pace.remote(self.model, "settle", tokens)

    async def hold(self, seconds: float) -> None:
        await self.commons.pace.remote(self.model, "hold", seconds)


def work_elsewhere(
    order: Order, run_id: str, logged: bytes, project: Files, commons: Any
) -> Iterator[bytes | Files | Outcome]:
    """`work` on a copy of the caller's record. Yields what is added to the record, and last the outcome."""
    loop, troupe = _quarters(commons)
    with tempfile.TemporaryDirectory(prefix="trivet-") as scratch:
        record = Record(Path(scratch, run_id))
        record.folder.mkdir()
        Workspace(record.folder / PROJECT).restore(project)
        record.log.write_bytes(logged)
        budget = _SharedBudget(commons)
        with troupe.engaged():
            task = loop.create_task(work(order, record, budget))
        with record.log.open("rb") as log:
            log.seek(len(logged))
            done: set[asyncio.Task[Outcome]] = set()
            while not done:
                done, _ = loop.run_until_complete(asyncio.wait([task], timeout=REPORT_EVERY_S))
                if lines := log.read():
                    if record.report:  # the caller must never hold a verdict without its project
                        yield dict(record.project())
                    yield lines
                    loop.run_until_complete(budget.catch_up())
        yield task.result()


@cache
def _quarters(commons: Any) -> tuple[asyncio.AbstractEventLoop, Troupe]:
    """Ray gives a process one job after another. litellm's connections and a loaded model serve them all."""
    return asyncio.new_event_loop(), Troupe(partial(_SharedPace, commons))
