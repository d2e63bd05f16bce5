"""What changed in the files, as lines to colour."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from pipeline.events import Judged
from roles.capabilities.files.text import diff

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


@dataclass(frozen=True)
class FileDiff:
    title: str  # its path
    lines: list[str] = field(default_factory=list)

    def count(self, mark: str) -> int:
        return sum(line.startswith(mark) for line in self.lines)


def by_iteration(iterations: Sequence[Judged]) -> list[tuple[int, list[FileDiff]]]:
    """Each against the one before, and the first against nothing."""
    before: list[Mapping[str, str]] = [{}, *(judged.files for judged in iterations)]
    return [(judged.iteration, [*_between(old, judged.files)]) for old, judged in zip(before, iterations, strict=False)]


def of_diff(text: str) -> list[FileDiff]:
    """The files of a unified diff. A line of a hunk can look like a header, so each hunk's lines are counted off."""
    files: list[FileDiff] = []
    left, lines = 0, iter(re.findall(r"(.*)\n", text))
    for line in lines:
        if left or line.startswith("\\"):
            left -= {" ": 2, "\\": 0}.get(line[:1], 1)  # an unchanged line is on both sides
        elif hunk := _HUNK.match(line):
            left = sum(map(int, hunk.groups("1")))
        else:
            files.append(FileDiff(_path(line, next(lines, "")) if line.startswith("--- ") else line))
            continue
        files[-1].lines.append(line.removesuffix("\r"))
    return files


def _path(old: str, new: str) -> str:
    return old.removeprefix("--- a/") if new == "+++ /dev/null" else new.removeprefix("+++ b/")


def _between(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[FileDiff]:
    for path in sorted(old.keys() | new.keys()):
        if old.get(path) != new.get(path):
            yield from _compared(path, old.get(path), new.get(path))


@lru_cache(maxsize=256)  # a live run's summary is drawn every second
def _compared(path: str, old: str | None, new: str | None) -> list[FileDiff]:
    return of_diff(diff(path, old, new))
