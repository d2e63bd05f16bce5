"""`/undo`: takes back a turn's changes to files, whichever tool or child made them."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from roles.core.capability import Capability, Command
from roles.core.events import Told
from sandbox.workspace import Change, Version, Workspace, WorkspaceError, stamp_of

JOURNAL = "undo-v1.sqlite"
_SCHEMA = """
PRAGMA synchronous = OFF;  -- a command may change thousands of files
CREATE TABLE IF NOT EXISTS changes (turn, path, old_content, old_mode, new_stamp, new_folders);
"""


class Undo(Capability):
    def __init__(self, workspace: Workspace, folder: Path | None = None) -> None:
        """With a `folder` of the session's own, the journal outlasts the process."""
        self._workspace, self._folder = workspace, folder
        self._journal: sqlite3.Connection | None = None
        self._undoing = False

    async def open(self) -> None:
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / JOURNAL).touch(0o600)
        self._journal = sqlite3.connect(self._folder / JOURNAL if self._folder else ":memory:", isolation_level=None)
        self._workspace.watchers.append(self._record)
        self._journal.executescript(_SCHEMA)

    async def close(self) -> None:
        if self._journal:
            self._workspace.watchers.remove(self._record)
            self._journal.close()

    def commands(self) -> Sequence[Command]:
        return (Command("undo", "Take back the file changes of the latest turn that made any.", self._undo),)

    def _record(self, change: Change) -> None:
        if self._journal and not self._undoing:
            old = (change.before.content, change.before.mode) if change.before else (None, None)
            turn = len(self.agent.session.asked)
            row = (turn, os.fsencode(change.path), *old, stamp_of(change.after), change.new_folders)
            self._journal.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", row)

    async def _undo(self, _: str) -> str:
        assert self._journal
        if not (latest := self._journal.execute("SELECT turn FROM changes ORDER BY rowid DESC LIMIT 1").fetchone()):
            return "There is nothing to undo."
        undone: dict[str, bool] = {}
        rows = self._journal.execute("SELECT * FROM changes WHERE turn = ? ORDER BY rowid DESC", latest)
        for _turn, name, content, mode, stamp, new_folders in rows:
            path, old = os.fsdecode(name), None if content is None else Version(content, mode)
            # Change by change, so that an edit which the user made between two of them stays too.
            undone[path] = undone.get(path, True) and self._revert(path, old, stamp, new_folders)
        self._journal.execute("DELETE FROM changes WHERE turn = ?", latest)
        lines = [
            f"{label}: {_listed(paths)}."
            for label, wanted in (("Put back as before", True), ("Left alone, since changed by someone else", False))
            if (paths := sorted(path for path, done in undone.items() if done is wanted))
        ]
        news = "\n".join(("The user undid a turn's changes to files. Do not redo them unasked.", *lines))
        self.agent.session.record(Told(text=news, sender="trivet"))
        return "\n".join(lines)

    def _revert(self, path: str, old: Version | None, stamp: str | None, new_folders: int) -> bool:
        workspace = self._workspace
        self._undoing = True
        try:
            with suppress(WorkspaceError, FileExistsError, NotADirectoryError):
                if not workspace.holds(path, stamp):
                    return workspace.holds(path, stamp_of(old))
                if old:
                    workspace.write(path, old.content, old.mode)
                else:
                    workspace.delete(path)
                for folder in PurePosixPath(path).parents[:new_folders]:
                    workspace.remove_if_empty(str(folder))
                return True
            return False
        finally:
            self._undoing = False


def _listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 30:,} more" if len(paths) > 30 else ""
    return (", ".join(paths[:30]) + more).encode(errors="replace").decode()
