"""Work that is done once, however many callers want it at the same time."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Failures are not remembered, and work stops with its caller: the next one who waits takes it up."""

    def __init__(self) -> None:
        self._values: dict[Hashable, T] = {}
        self._locks: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failures: dict[Hashable, Exception] = {}

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        earlier = self._failures.get(key)
        async with self._locks[key]:
            if key not in self._values:
                # Those who waited through a failure share it, or ten callers would sit out ten timeouts in turn.
                if (failure := self._failures.get(key)) and failure is not earlier:
                    raise failure
                try:
                    self._values[key] = await work()
                except Exception as error:
                    self._failures[key] = error
                    raise
            return self._values[key]


async def side_by_side(*jobs: Awaitable[T]) -> list[T]:
    """Like `asyncio.gather`, but the first failure cancels the other jobs, and is raised as itself."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return list(await asyncio.gather(*tasks))
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
