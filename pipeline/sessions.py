"""Where chat sessions are kept: each is a folder with its log, and can be listed, searched and resumed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from pipeline.errors import BadInput
from pipeline.records import folder_with_id
from pipeline.runs import LOCK, LOG, data_folder, new_folder
from roles.core.events import Event, Replied, Told
from roles.core.log import Listener, Log, UnreadableLog, read

EXCERPT = 30  # characters before a hit


class Opened(Event, frozen=True):
    kind: Literal["opened"] = "opened"
    workspace: str


@dataclass(frozen=True)
class Transcript:
    """A session as it stands on disk."""

    folder: Path
    workspace: Path
    events: Sequence[Event]

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def updated(self) -> datetime:
        return datetime.fromtimestamp(self.events[-1].at)

    @property
    def title(self) -> str:
        """The user's first message."""
        return next((event.text for event in self.events if isinstance(event, Told) and event.sender == "user"), "")

    def history(self, agent: str) -> list[Event]:
        """For `Agent(history=...)`. The log also holds the events of the agent's children."""
        return [event for event in self.events if event.agent == agent]

    def find(self, text: str) -> str | None:
        """The first passage that holds `text`, in any letter case, in what was said or in a call's arguments."""
        pattern = re.compile(r"\s+".join(map(re.escape, text.split())), re.I)
        hits = (hit for passage in self._passages() if (hit := pattern.search(passage)))
        return next((hit.string[max(hit.start() - EXCERPT, 0) :] for hit in hits), None)

    def _passages(self) -> Iterator[str]:
        for event in self.events:
            if isinstance(event, Told):
                yield event.text
            elif isinstance(event, Replied):
                yield from (event.reply.text, *(call.arguments for call in event.reply.calls))


@dataclass(frozen=True)
class OpenSession(Transcript):
    """One that this process alone appends to. Its `events` are those from before it was opened."""

    log: Log


def sessions_folder() -> Path:
    return data_folder() / "sessions"


@contextmanager
def create(workspace: Path, listeners: Sequence[Listener] = ()) -> Iterator[OpenSession]:
    folder = new_folder(sessions_folder())
    Log(folder / LOG).append(Opened(workspace=str(workspace.resolve())))
    with reopen(folder.name, listeners) as session:
        yield session


@contextmanager
def reopen(id_: str, listeners: Sequence[Listener] = ()) -> Iterator[OpenSession]:
    """By its id, or by a start or end of the id that no other session shares."""
    folder = folder_with_id(sessions_folder(), id_)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise BadInput(f"Session {folder.name} is open in another terminal. Close it there first.") from None
    with lock:
        stored = _read(folder / LOG)
        log = Log(stored.folder / LOG, listeners, resume=True)
        yield OpenSession(stored.folder, stored.workspace, stored.events, log)


def latest(workspace: Path) -> str:
    """The id of the session last used in this folder."""
    for transcript in transcripts():
        if transcript.workspace == workspace.resolve():
            return transcript.id
    raise BadInput(f"There is no session to resume in {workspace.resolve()}. `trivet sessions` lists the others.")


def transcripts() -> Iterator[Transcript]:
    """The last used first, without those that are damaged or in which nothing was said."""
    for path in sorted(sessions_folder().glob(f"*/{LOG}"), key=lambda path: path.stat().st_mtime_ns, reverse=True):
        with suppress(UnreadableLog):
            if (transcript := _read(path)).title:
                yield transcript


def _read(path: Path) -> Transcript:
    events = read(path, [Opened])
    if not events or not isinstance(events[0], Opened):
        raise UnreadableLog(f"{path} is not the log of a chat session.")
    return Transcript(path.parent, Path(events[0].workspace), events)
