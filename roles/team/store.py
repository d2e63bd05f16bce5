"""A team's SQLite database, which several processes may share, and a way to wait for it to change."""

import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from roles.core.log import UnreadableLog
from roles.core.tool import ToolError

FORMAT = 1
LOOK_AGAIN = 0.5  # seconds; another process cannot wake this one
_SCHEMA = f"""
BEGIN;
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    title TEXT NOT NULL,
    detail TEXT NOT NULL,
    owner TEXT,
    status TEXT NOT NULL DEFAULT 'pending',
    report TEXT NOT NULL DEFAULT '',
    deaths INTEGER NOT NULL DEFAULT 0,
    blockers INTEGER NOT NULL DEFAULT 0  -- the tasks that it needs and that are not done, so that a claim scans nothing
);
CREATE INDEX ready ON tasks (status, blockers, owner);
CREATE TABLE needs (task INTEGER, needed INTEGER, PRIMARY KEY (task, needed)) WITHOUT ROWID;
CREATE INDEX needed ON needs (needed);
CREATE TABLE members (name TEXT PRIMARY KEY);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    missed_by TEXT,
    is_read INTEGER NOT NULL DEFAULT FALSE
);
CREATE INDEX unread ON messages (recipient, is_read);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Refused(ToolError):
    """Nothing was changed, and the message says why."""


class Store:
    def __init__(self, path: Path | None) -> None:
        self._database = _on_disk(path) if path else _in_memory()
        self._changed = asyncio.Event()

    def run(self, statement: str, *values: object) -> list[Any]:
        """The rows of one statement, which is atomic by itself."""
        before = self._database.total_changes
        rows = self._database.execute(statement, values).fetchall()
        if self._database.total_changes != before:
            self.wake()
        return rows

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Never await inside one: all coroutines share the connection."""
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield

    def wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def changed(self) -> None:
        """Returns when something may have changed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_AGAIN):
                await self._changed.wait()

    def close(self) -> None:
        self._database.close()


def _in_memory() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", isolation_level=None)
    database.executescript(_SCHEMA)
    return database


def _on_disk(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    # SQLite does not wait for its own lock while a new file changes its journal mode.
    with FileLock(f"{path}.lock"), ExitStack() as on_failure:
        if not path.exists():
            path.touch(0o600)
        try:
            database = sqlite3.connect(path, timeout=60, isolation_level=None)
            on_failure.callback(database.close)
            [(version,)] = database.execute("PRAGMA user_version")
            if version > FORMAT:
                raise UnreadableLog(f"{path} was written by a newer Trivet. Upgrade to read it.")
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if not version:
                database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise UnreadableLog(f"Cannot use {path}: {error}. If it is damaged, move it away.") from error
        on_failure.pop_all()
    return database
