"""What Trivet remembers from one session to the next, in SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

FORMAT = 1
MAX_LENGTH = 300  # characters
MAX_ENTRIES = 50  # about the user, and about each project
MAX_PROPOSALS = 20  # the oldest make way

_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of several scripts
_SCHEMA = """CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused: a stale id must not hit another entry
    text TEXT NOT NULL,
    project TEXT NOT NULL,
    run TEXT NOT NULL,
    UNIQUE (project, text)
)"""


class StoreError(Exception):
    """The message names the cause and the fix."""


@dataclass(frozen=True)
class Entry:
    id: int
    text: str
    project: str  # its folder; empty for an entry about the user
    run: str  # the run that proposed it; empty once the user has accepted it


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path

    def entries(self) -> list[Entry]:
        """All of them, proposals too, oldest first."""
        with self._transaction() as database:
            return [Entry(*row) for row in database.execute("SELECT * FROM entries ORDER BY id")]

    def recall(self, folder: Path) -> list[Entry]:
        """The accepted entries about the user and about the project in `folder`."""
        return [entry for entry in self.entries() if not entry.run and entry.project in ("", _project(folder))]

    def proposals(self, run: str) -> list[Entry]:
        return [entry for entry in self.entries() if entry.run == run]

    def add(self, text: str, folder: Path | None = None) -> int:
        """About the project in `folder`, or else about the user. Returns the entry's id."""
        project = _project(folder) if folder else ""
        with self._transaction() as database:
            upsert = "INSERT INTO entries VALUES (NULL, ?, ?, '') ON CONFLICT DO UPDATE SET run = '' RETURNING id"
            [(id_,)] = database.execute(upsert, (one_entry(text), project))
            _check_count(database, project)
        return int(id_)

    def propose(self, text: str, run: str) -> None:
        """No prompt holds a proposal until it is accepted."""
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO entries VALUES (NULL, ?, '', ?)", (one_entry(text), run))
            oldest = "SELECT id FROM entries WHERE run != '' ORDER BY id DESC LIMIT -1 OFFSET ?"
            database.execute(f"DELETE FROM entries WHERE id IN ({oldest})", (MAX_PROPOSALS,))

    def accept(self, id_: int) -> None:
        self._change("UPDATE entries SET run = '' WHERE id = :id", id_)

    def edit(self, id_: int, text: str) -> None:
        self._change("UPDATE OR REPLACE entries SET text = :text WHERE id = :id", id_, one_entry(text))

    def forget(self, id_: int) -> None:
        self._change("DELETE FROM entries WHERE id = :id", id_)

    def _change(self, statement: str, id_: int, text: str = "") -> None:
        with self._transaction() as database:
            if not database.execute(statement, {"id": id_, "text": text}).rowcount:
                raise StoreError(f"There is no entry {id_}. `trivet memory` lists them.")
            _check_count(database, "")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(self._path)) as database, database:
                database.execute("PRAGMA secure_delete = ON")  # what is forgotten leaves the file too
                database.execute("BEGIN IMMEDIATE")
                [(version,)] = database.execute("PRAGMA user_version")
                if version > FORMAT:
                    raise StoreError(f"{self._path} was written by a newer Trivet. Upgrade to use it.")
                if not version:
                    database.execute(_SCHEMA)
                    database.execute(f"PRAGMA user_version = {FORMAT}")
                yield database
        except sqlite3.Error as error:
            raise StoreError(f"Cannot use {self._path}: {error}. If it is damaged, move it away.") from error


def one_entry(text: str) -> str:
    """One line with nothing hidden in it, so that the user confirms all that a model will read."""
    line = "".join(each for each in " ".join(text.split()) if each.isprintable() or each in _JOINERS).strip()
    if not 0 < len(line) <= MAX_LENGTH:
        raise StoreError(f"An entry has 1 to {MAX_LENGTH} characters, and this has {len(line)}.")
    return line


def _project(folder: Path) -> str:
    return str(folder.resolve()).encode(errors="backslashreplace").decode()


def _check_count(database: sqlite3.Connection, project: str) -> None:
    [(count,)] = database.execute("SELECT count(*) FROM entries WHERE project = ? AND run = ''", (project,))
    if count > MAX_ENTRIES:
        about = project or "the user"
        raise StoreError(f"There are {MAX_ENTRIES} entries about {about} already. Drop one: trivet memory forget ID")
