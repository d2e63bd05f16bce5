"""The append-only log of events: one JSON object a line, after a header that gives the format's version."""

import json
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, TypeVar

from roles.core.events import Briefed, Cleared, Event, Kept, Noted, Replied, Returned, Summarized, Told

FORMAT = 1
_KINDS: tuple[type[Event], ...] = (Briefed, Told, Replied, Returned, Kept, Cleared, Summarized, Noted)
Listener = Callable[[Event], None]
E = TypeVar("E", bound=Event)


class UnreadableLog(Exception):
    pass


class Log:
    def __init__(self, path: Path, listeners: Sequence[Listener] = (), *, resume: bool = False) -> None:
        """A new log, or with `resume` an existing one, which loses a last line that a crash cut short."""
        self.path = path
        self._listeners = listeners
        if resume:
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
        else:
            self._write(json.dumps({"trivet_log": FORMAT}), mode="x")

    def append(self, event: Event) -> None:
        # Not `model_dump_json`, which rejects the lone surrogates that a model can send.
        self._write(json.dumps(event.model_dump()), mode="a")
        self.show(event)

    def show(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    def note(self, text: str) -> None:
        self.append(Noted(text=text))

    def _write(self, line: str, mode: str) -> None:
        size = self.path.stat().st_size if mode == "a" else None
        try:
            with self.path.open(mode, encoding="utf-8", newline="\n") as file:
                file.write(line + "\n")
        except OSError:
            if size is not None:  # on a full disk, half a line would spoil the next one that fits
                os.truncate(self.path, size)
            raise


def read(path: Path, kinds: Iterable[type[Event]] = ()) -> list[Event]:
    """The core's events and those of `kinds`. A last line that a crash cut short is left out."""
    return read_on(path, 0, kinds)[0]


def read_on(path: Path, offset: int, kinds: Iterable[type[Event]] = ()) -> tuple[list[Event], int]:
    """The events on the whole lines from a byte offset on, and the offset to go on from when the log has grown."""
    with _opened(path) as file:
        start = file.seek(max(offset, file.tell()))
        lines = list(takewhile(lambda line: line.endswith(b"\n"), file))
        return list(_events(lines, kinds)), start + sum(map(len, lines))


def first(path: Path, kind: type[E]) -> E | None:
    """The earliest event of a kind, read without the rest of the log."""
    with _opened(path) as file:
        return next((event for event in _events(file, [kind]) if isinstance(event, kind)), None)


def last(path: Path, kinds: Iterable[type[Event]] = ()) -> Event | None:
    """The event on the last whole line, read without the rest of the log."""
    with _opened(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = content.rfind(b"\n") + 1
        start = content.rfind(b"\n", 0, end - 1) + 1
        return next(_events([content[start:end]], kinds), None) if start else None


def _events(lines: Iterable[bytes], kinds: Iterable[type[Event]]) -> Iterator[Event]:
    known = {kind.model_fields["kind"].default: kind for kind in (*_KINDS, *kinds)}
    records = (json.loads(line) for line in lines if line.endswith(b"\n"))
    return (known[record["kind"]].model_validate(record) for record in records if record["kind"] in known)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """Past its header."""
    try:
        with path.open("rb") as file:
            if json.loads(file.readline())["trivet_log"] > FORMAT:
                raise UnreadableLog(f"{path} was written by a newer Trivet. Upgrade to read it.")
            yield file
    except OSError as error:
        raise UnreadableLog(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise UnreadableLog(f"{path} is not a Trivet log, or is damaged.") from error
