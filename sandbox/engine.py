"""A connection to the container engine, which answers for everything that is made through it."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from sandbox.errors import SandboxError
from sandbox.threads import in_thread

if TYPE_CHECKING:
    from sandbox.client import Client

T = TypeVar("T")

OWNER = "trivet.owner"
"""The label that ties a container or an image to the connection that made it."""


class Engine:
    """Each connection holds a lock file named after its id. A file that can be locked marks a run that has died."""

    def __init__(self, client: "Client") -> None:
        self.client = client
        self.description = client.description
        self.id = secrets.token_hex(8)
        self.cache = user_cache_path("trivet") / "sandbox-v1" / digest(client.endpoint)

    @classmethod
    @asynccontextmanager
    async def connect(cls) -> AsyncIterator[Self]:
        engine = cls(await in_thread(_open_client))
        alive = engine._lock(engine.cache / "runs" / engine.id)
        try:
            alive.acquire()
        except OSError as error:
            raise SandboxError(f"Cannot write to the cache folder {engine.cache}: {error.strerror}.") from error
        sweep = asyncio.create_task(in_thread(engine._sweep))
        try:
            yield engine
        finally:
            await uninterrupted(engine._close(alive, sweep))

    async def has_image(self, name: str) -> bool:
        return await in_thread(self.client.inspect, name) is not None

    @asynccontextmanager
    async def exclusive(self, name: str) -> AsyncIterator[None]:
        """Keep other tasks and processes from making the cached thing called `name` at the same time."""
        lock = self._lock(self.cache / "locks" / digest(name))
        while not _try(lock):  # noqa: ASYNC110 (another process cannot set an event)
            await asyncio.sleep(0.05)
        try:
            yield
        finally:
            lock.release()

    @staticmethod
    def _lock(path: Path) -> FileLock:
        return FileLock(path, thread_local=False)

    async def _close(self, alive: FileLock, sweep: Awaitable[None]) -> None:
        try:
            await sweep
            await in_thread(self._clear, alive)
        finally:
            self.client.close()

    def _sweep(self) -> None:
        for path in (self.cache / "runs").glob("*"):
            with suppress(OSError):
                if path.name != self.id and _try(lock := self._lock(path)):
                    self._clear(lock)

    def _clear(self, lock: FileLock) -> None:
        """Remove what a run made. If the engine is gone, the lock file stays, and the next run tries again."""
        path = Path(lock.lock_file)
        with suppress(SandboxError, OSError):
            try:
                self.client.remove_labelled(f"{OWNER}={path.name}")
            finally:
                lock.release()
            path.unlink()


def digest(*parts: str | bytes) -> str:
    """A short name for cached content."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:16]


async def uninterrupted(work: Awaitable[T]) -> T:
    """Finish `work` even if cancelled meanwhile, and only then pass the cancellation on."""
    task = asyncio.ensure_future(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from (None if task.cancelled() else task.exception())
    return task.result()


def _open_client() -> "Client":
    from sandbox.client import Client

    return Client()


def _try(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
