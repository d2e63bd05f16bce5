"""What changed in the files, as lines to colour."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from functools import lru_cache

from pipeline.events import Judged

_HEADER = ["---", "+++", "@@ "]


@dataclass(frozen=True)
class FileDiff:
    path: str
    lines: Sequence[str]  # of a unified diff, without the two that name the file

    def count(self, mark: str) -> int:
        return sum(line.startswith(mark) for line in self.lines)


def by_iteration(iterations: Sequence[Judged]) -> list[tuple[int, list[FileDiff]]]:
    """Each against the one before, and the first against nothing."""
    before: list[Mapping[str, str]] = [{}, *(judged.files for judged in iterations)]
    return [(judged.iteration, [*_between(old, judged.files)]) for old, judged in zip(before, iterations, strict=False)]


def of_diff(diff: str) -> list[FileDiff]:
    """The files of a unified diff."""
    lines = diff.removesuffix("\n").split("\n")
    starts = [place for place in range(len(lines)) if [line[:3] for line in lines[place : place + 3]] == _HEADER]
    return [
        FileDiff(_path(*lines[start : start + 2]), lines[start + 2 : end])
        for start, end in zip(starts, (*starts[1:], len(lines)), strict=False)
    ]


def _path(old: str, new: str) -> str:
    return old[4:].removeprefix("a/") if new == "+++ /dev/null" else new[4:].removeprefix("b/")


def _between(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[FileDiff]:
    for path in sorted(old.keys() | new.keys()):
        if old.get(path) != new.get(path):
            yield FileDiff(path, _lines(old.get(path, ""), new.get(path, "")))


@lru_cache(maxsize=256)  # a live run's summary is drawn every second
def _lines(old: str, new: str) -> tuple[str, ...]:
    return tuple(unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:]
