"""The task board. A task is free once all that it comes after are done, and one teammate at a time can hold it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from roles.team.store import Refused, Store

Status = Literal["pending", "active", "done", "failed"]

MAX_DEATHS = 3  # of its holders, after which a task has failed
_READY = "status = 'pending' AND blockers = 0"


@dataclass(frozen=True)
class Task:
    id: int
    title: str
    detail: str
    owner: str | None  # whom it is assigned to, who holds it, or who ended it
    status: Status
    after: tuple[int, ...]
    report: str = ""  # on how it ended
    is_blocked: bool = False


class Board:
    def __init__(self, path: Path | None = None) -> None:
        """In memory, unless there is a `path`."""
        self.store = Store(path)

    def close(self) -> None:
        self.store.close()

    def create(self, title: str, detail: str = "", after: Iterable[int] = (), owner: str | None = None) -> Task:
        with self.store.transaction():
            insert = "INSERT INTO tasks (title, detail, owner) VALUES (?, ?, ?) RETURNING id"
            [(id_,)] = self.store.run(insert, title, detail, owner or None)
            self._order(id_, after)
            return self.get(id_)

    def get(self, id_: int) -> Task:
        if not (found := self._select("id = ?", id_)):
            raise Refused(f"There is no task {id_}.")
        return found[0]

    def tasks(self, status: Status | None = None) -> list[Task]:
        return self._select("status = ?", status) if status else self._select("TRUE")

    def tally(self) -> str:
        """Such as "3 done, 1 pending"."""
        counts = self.store.run("SELECT count(*), status FROM tasks GROUP BY status ORDER BY status")
        return ", ".join(f"{count:,} {status}" for count, status in counts) or "none"

    def update(
        self,
        id_: int,
        *,
        title: str | None = None,
        detail: str | None = None,
        after: Iterable[int] | None = None,
        owner: str | None = None,
        status: Literal["pending", "done", "failed"] | None = None,
    ) -> Task:
        """None leaves a field as it is, and the owner "" is nobody. A task that is opened again is anybody's."""
        with self.store.transaction():
            task = self.get(id_)
            if task.status == "active":
                raise Refused(f"{task.owner} is at work on task {id_}, so it cannot be changed now.")
            if status == "pending" != task.status:
                self.store.run("UPDATE tasks SET owner = NULL, report = '' WHERE id = ?", id_)
            self.store.run(
                """UPDATE tasks SET title = coalesce(?, title), detail = coalesce(?, detail),
                owner = nullif(coalesce(?, owner), ''), status = coalesce(?, status) WHERE id = ?""",
                *(title, detail, owner, status, id_),
            )
            if after is not None:
                self._order(id_, after)
            self._recount(id_)
            return self.get(id_)

    def claim(self, name: str) -> Task | None:
        """The first free task that is assigned to `name`, or else the first that is nobody's."""
        claimed = self.store.run(
            f"""UPDATE tasks SET status = 'active', owner = ?1 WHERE id = coalesce(
                (SELECT min(id) FROM tasks WHERE {_READY} AND owner = ?1),
                (SELECT min(id) FROM tasks WHERE {_READY} AND owner IS NULL)
            ) RETURNING id""",
            name,
        )
        return self.get(claimed[0][0]) if claimed else None

    def complete(self, task: Task, report: str = "") -> None:
        """`task` is what `claim` gave. Nothing happens if its owner no longer holds it."""
        self._end(task, "done", report)

    def fail(self, task: Task, report: str) -> None:
        """Like `complete`, but the tasks after it stay blocked."""
        self._end(task, "failed", report)

    def join(self, name: str) -> None:
        """From now on, others wait for the tasks that are assigned to `name`."""
        with self.store.transaction():
            self._take_back(name, died=True)  # from a namesake whose process was killed
            self.store.run("INSERT OR IGNORE INTO members VALUES (?)", name)

    def members(self) -> list[str]:
        return [name for (name,) in self.store.run("SELECT name FROM members ORDER BY rowid")]

    def release(self, name: str, *, died: bool = False) -> None:
        """`name` has left, so its open tasks are anybody's. A death counts against the one that it held."""
        with self.store.transaction():
            self._take_back(name, died=died)
            self.store.run("UPDATE tasks SET owner = NULL WHERE status = 'pending' AND owner = ?", name)
            self.store.run("DELETE FROM members WHERE name = ?", name)

    def is_moving(self) -> bool:
        """Whether a task is held, or free for a member. If not, no task will become free by itself."""
        free = f"{_READY} AND (owner IS NULL OR owner IN members)"
        return bool(self.store.run(f"SELECT 1 FROM tasks WHERE status = 'active' OR {free} LIMIT 1"))

    def _take_back(self, name: str, *, died: bool) -> None:
        held = "status = 'active' AND owner = ?"
        if died:
            self.store.run(f"UPDATE tasks SET deaths = deaths + 1 WHERE {held}", name)
            self.store.run(
                f"""UPDATE tasks SET status = 'failed', report = deaths || ' teammates died at work on it.'
                WHERE {held} AND deaths >= {MAX_DEATHS}""",
                name,
            )
        self.store.run(f"UPDATE tasks SET status = 'pending' WHERE {held}", name)

    def _end(self, task: Task, status: Status, report: str) -> None:
        with self.store.transaction():
            end = "UPDATE tasks SET status = ?, report = ? WHERE id = ? AND status = 'active' AND owner = ?"
            self.store.run(end, status, report, task.id, task.owner)
            self._recount(task.id)

    def _order(self, id_: int, after: Iterable[int]) -> None:
        self.store.run("DELETE FROM needs WHERE task = ?", id_)
        for needed in set(after):
            self.store.run("INSERT INTO needs VALUES (?, ?)", id_, self.get(needed).id)
        is_circular = self.store.run(
            """WITH RECURSIVE later(id) AS (
                SELECT task FROM needs WHERE needed = ?1 UNION SELECT task FROM needs JOIN later ON needed = id
            ) SELECT 1 FROM later WHERE id = ?1""",
            id_,
        )
        if is_circular:
            raise Refused(f"Task {id_} would have to wait for itself.")
        self._recount(id_)

    def _recount(self, id_: int) -> None:
        """The blockers of a task, and of those that need it."""
        self.store.run(
            """UPDATE tasks SET blockers = (
                SELECT count(*) FROM needs JOIN tasks AS earlier ON earlier.id = needed
                WHERE task = tasks.id AND earlier.status != 'done'
            ) WHERE id IN (SELECT task FROM needs WHERE needed = ?1 UNION SELECT ?1)""",
            id_,
        )

    def _select(self, condition: str, *values: object) -> list[Task]:
        rows = self.store.run(
            f"""SELECT id, title, detail, owner, status, (SELECT json_group_array(needed) FROM needs WHERE task = id),
            report, status = 'pending' AND blockers FROM tasks WHERE {condition} ORDER BY id""",
            *values,
        )
        return [
            Task(id_, title, detail, owner, status, tuple(sorted(json.loads(after))), report, bool(is_blocked))
            for id_, title, detail, owner, status, after, report, is_blocked in rows
        ]
