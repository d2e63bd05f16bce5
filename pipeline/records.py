"""Runs as they stand on disk, for any process to list, read or stop."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from pipeline.errors import BadInput
from pipeline.events import KINDS, Ended, Started
from pipeline.report import Report
from pipeline.runs import LOCK, LOG, ORIGINAL, PROJECT, STOP, runs_folder
from roles.core import log
from roles.core.events import Event
from sandbox.workspace import Files, Workspace

Status = Literal["running", "pass", "fail", "error", "paused", "interrupted"]


@dataclass(frozen=True)
class Record:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / LOG

    @cached_property
    def started(self) -> Started | None:
        return log.first(self.log, Started)

    @property
    def report(self) -> Report | None:
        ending = log.last(self.log, [Ended])
        return ending.report if isinstance(ending, Ended) else None

    @property
    def is_running(self) -> bool:
        try:
            with FileLock(self.folder / LOCK, blocking=False):
                return False
        except Timeout:
            return True

    @property
    def status(self) -> Status:
        return "running" if self.is_running else report.verdict if (report := self.report) else "interrupted"

    def events(self) -> list[Event]:
        return log.read(self.log, KINDS)

    def project(self) -> Files:
        """As it was delivered. Empty until then."""
        return Workspace(self.folder / PROJECT).snapshot()

    def original(self) -> Files:
        """The project that a revision began with."""
        return Workspace(self.folder / ORIGINAL).snapshot()

    def stop(self) -> None:
        if self.is_running:
            (self.folder / STOP).touch()


def records() -> Iterator[Record]:
    """The newest first, without those that are damaged or never began."""
    for path in sorted(runs_folder().glob(f"*/{LOG}"), reverse=True):
        with suppress(log.UnreadableLog):
            if (record := Record(path.parent)).started:
                yield record


def find(id_: str) -> Record:
    return Record(folder_with_id(runs_folder(), id_))


def folder_with_id(parent: Path, id_: str) -> Path:
    """Of a run or a session: by its id, or by a start or end of the id that no other shares."""
    alike = (folder for folder in parent.glob("*") if folder.name.startswith(id_) or folder.name.endswith(id_))
    found = [folder for folder in alike if (folder / LOG).is_file()]
    if len(found) != 1:
        kind = parent.name
        raise BadInput(f"{len(found) or 'No'} {kind} have an id like {id_!r}. `trivet {kind}` lists them.")
    return found[0]
