"""A connection to the container engine, which answers for everything that is made through it."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from sandbox.errors import SandboxError
from sandbox.ledger import Ledger
from sandbox.threads import in_thread

if TYPE_CHECKING:
    from sandbox.client import Client

T = TypeVar("T")

OWNER = "trivet.owner"
"""The label that ties a container or an image to the connection that made it."""


class Engine:
    """Each connection holds a lock file named after its id. A file that can be locked marks a run that has died."""

    swept: Awaitable[None]
    """Done once what dead runs left has been removed."""

    def __init__(self, client: "Client") -> None:
        self.client = client
        self.description = client.description
        self.id = secrets.token_hex(8)
        self._folder = _locks_folder() / digest(client.endpoint)
        self.ledger = Ledger(self._folder, self.id)

    @classmethod
    @asynccontextmanager
    async def connect(cls) -> AsyncIterator[Self]:
        engine = cls(await in_thread(_open_client))
        alive = _lock(engine._folder / "runs" / engine.id)
        try:
            async with _holding(_locks_folder() / "door"):
                alive.acquire()
        except OSError as error:
            raise SandboxError(f"Cannot write to the cache folder {engine._folder}: {error.strerror}.") from error
        engine.swept = asyncio.create_task(in_thread(engine._sweep))
        try:
            yield engine
        finally:
            await uninterrupted(engine._close(alive))

    async def has_image(self, name: str) -> bool:
        return await in_thread(self.client.inspect, name) is not None

    def exclusive(self, name: str) -> AbstractAsyncContextManager[None]:
        """Keep other tasks and processes from making or removing the cached thing called `name` at the same time."""
        return _holding(self._folder / "locks" / digest(name))

    async def _close(self, alive: FileLock) -> None:
        try:
            await self.swept
            await in_thread(self._clear, alive)
        finally:
            self.client.close()

    def _sweep(self) -> None:
        for path in (self._folder / "runs").glob("*"):
            with suppress(OSError):
                if path.name != self.id and _try(lock := _lock(path)):
                    self._clear(lock)

    def _clear(self, lock: FileLock) -> None:
        """Remove what a run made. If the engine is gone, the lock file stays, and the next run tries again."""
        path = Path(lock.lock_file)
        with suppress(SandboxError, OSError):
            try:
                self.ledger.release(path.name)
                self.client.remove_labelled(f"{OWNER}={path.name}")
            finally:
                lock.release()
            path.unlink()


@asynccontextmanager
async def alone() -> AsyncIterator[bool]:
    """Whether this user has no connection open to any engine. None can be opened until the block ends."""
    async with _holding(_locks_folder() / "door"):
        yield all(map(_is_free, _locks_folder().glob("*/runs/*")))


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


def _locks_folder() -> Path:
    """Wherever the cache has been moved to: all of a user's processes must see each other's locks."""
    return user_cache_path("trivet") / "sandbox-v1"


def _lock(path: Path) -> FileLock:
    return FileLock(path, thread_local=False)


@asynccontextmanager
async def _holding(path: Path) -> AsyncIterator[None]:
    lock = _lock(path)
    while not _try(lock):  # noqa: ASYNC110 (another process cannot set an event)
        await asyncio.sleep(0.05)
    try:
        yield
    finally:
        lock.release()


def _is_free(path: Path) -> bool:
    if is_free := _try(lock := _lock(path)):
        lock.release()
    return is_free


def _try(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
