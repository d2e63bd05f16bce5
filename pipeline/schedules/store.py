"""Schedules, how each stands, and the results that wait for Telegram, in SQLite."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Literal

from pipeline.errors import BadInput
from pipeline.records import Record, Status
from pipeline.runs import data_folder, runs_folder
from pipeline.schedules.schedule import Schedule

FORMAT = 1
Ending = Status | Literal["quiet"]

_SCHEMA = (
    """CREATE TABLE schedules (
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused: a run may outlast its schedule
        name TEXT NOT NULL UNIQUE,
        schedule TEXT NOT NULL,
        due REAL NOT NULL,
        run TEXT,
        ending TEXT,
        spent REAL NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE unsent (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        text TEXT NOT NULL,
        due REAL NOT NULL DEFAULT 0,
        tries INTEGER NOT NULL DEFAULT 0
    )""",
)


@dataclass(frozen=True)
class Entry:
    id: int
    schedule: Schedule
    due: float
    run: str | None  # the id of the latest
    ending: Ending | None  # of that run
    spent: float  # dollars, by all its runs

    @property
    def is_unfinished(self) -> bool:
        """Its run is under way, or was killed."""
        return bool(self.run and not self.ending)

    @property
    def outlook(self) -> str:
        due = self.schedule.timing.show(self.due)
        return f"It is due at {due}, and runs only while `trivet schedule serve` or `trivet bot` does."


@dataclass(frozen=True)
class Message:
    id: int
    text: str
    due: float
    tries: int


class Store:
    def __init__(self) -> None:
        self.folder = data_folder() / "schedules"
        self._path = self.folder / "schedules.sqlite"

    def entries(self) -> list[Entry]:
        """The soonest first."""
        with self._transaction() as database:
            rows = database.execute("SELECT id, schedule, due, run, ending, spent FROM schedules ORDER BY due, id")
            return [Entry(id_, Schedule.model_validate(json.loads(text)), *rest) for id_, text, *rest in rows]

    def find(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries() if entry.schedule.name == name), None)

    def get(self, name: str) -> Entry:
        if not (entry := self.find(name)):
            raise BadInput(f"There is no schedule called {name!r}. `trivet schedule` lists them.")
        return entry

    def add(self, schedule: Schedule) -> Entry:
        row = (schedule.name, json.dumps(schedule.model_dump()), schedule.timing.after(schedule.timing.since))
        with self._transaction() as database:
            if not database.execute(
                "INSERT OR IGNORE INTO schedules (name, schedule, due) VALUES (?,?,?)", row
            ).rowcount:
                raise BadInput(f"There is a schedule called {schedule.name} already. Remove it, or use another name.")
        return self.get(schedule.name)

    def remove(self, name: str) -> None:
        """A run that is under way stops, since its rights came from the schedule."""
        entry = self.get(name)
        with self._transaction() as database:
            runs = database.execute("DELETE FROM schedules WHERE id = ? RETURNING run, ending", (entry.id,)).fetchall()
        for run, ending in runs:
            if run and not ending and (runs_folder() / run).is_dir():
                Record(runs_folder() / run).stop()

    def claim(self, entry: Entry, now: float) -> bool:
        """Take the turn that `entry` shows, and with it all that were missed. Only one caller gets True."""
        row = (entry.schedule.timing.after(now), entry.id, entry.due)
        with self._transaction() as database:
            return bool(database.execute("UPDATE schedules SET due = ? WHERE id = ? AND due = ?", row).rowcount)

    def begin(self, entry: Entry, run: str) -> None:
        with self._transaction() as database:
            database.execute("UPDATE schedules SET run = ?, ending = NULL WHERE id = ?", (run, entry.id))

    def finish(self, entry: Entry, ending: Ending, cost: float, message: str | None) -> None:
        """The message is queued in the same transaction, so that no crash can come between the two."""
        with self._transaction() as database:
            database.execute(
                "UPDATE schedules SET ending = ?, spent = spent + ? WHERE id = ?", (ending, cost, entry.id)
            )
            if message:
                database.execute("INSERT INTO unsent (text) VALUES (?)", (message.encode(errors="replace").decode(),))

    def unsent(self) -> list[Message]:
        """The oldest first."""
        with self._transaction() as database:
            return [Message(*row) for row in database.execute("SELECT id, text, due, tries FROM unsent ORDER BY id")]

    def postpone(self, message: Message, until: float) -> None:
        with self._transaction() as database:
            database.execute("UPDATE unsent SET due = ?, tries = tries + 1 WHERE id = ?", (until, message.id))

    def mark_sent(self, message: Message) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM unsent WHERE id = ?", (message.id,))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                [(version,)] = database.execute("PRAGMA user_version")
                if version > FORMAT:
                    raise BadInput(f"{self._path} was written by a newer Trivet. Upgrade to use it.")
                if not version:
                    for statement in (*_SCHEMA, f"PRAGMA user_version = {FORMAT}"):
                        database.execute(statement)
                yield database
        except (sqlite3.Error, ValueError) as error:
            raise BadInput(f"Cannot use {self._path}: {error}. If it is damaged, move it away.") from error
