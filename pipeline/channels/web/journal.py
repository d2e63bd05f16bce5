"""Follows logs as they grow, whichever process writes them."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path

from roles.core import log
from roles.core.events import Event
from sandbox.threads import in_thread

KEPT = 8  # logs in memory


class Journal:
    def __init__(self, kinds: Iterable[type[Event]], path: Path) -> None:
        self._kinds, self._path = kinds, path
        self._events: tuple[Event, ...] = ()
        self._offset = 0
        self._reading = asyncio.Lock()

    async def events(self) -> Sequence[Event]:
        """All so far. An event's place among them is the id by which the page knows it."""
        async with self._reading:
            new, self._offset = await in_thread(log.read_on, self._path, self._offset, self._kinds)
            self._events += tuple(new)
            return self._events


def journals(kinds: Iterable[type[Event]]) -> Callable[[Path], Journal]:
    return lru_cache(KEPT)(partial(Journal, kinds))
