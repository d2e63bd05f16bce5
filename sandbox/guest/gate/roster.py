"""Which of the collected tests run, and under what names."""

from __future__ import annotations

import inspect
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import pytest

from .project import Project, relative
from .records import Test

_LEAST_SAMPLE = 200


def roster(project: Project, collected: Sequence[pytest.Item], kept: Sequence[pytest.Item]) -> dict[pytest.Item, Test]:
    """The tests that options and hooks kept, in their order, and then those that they dropped.

    Projects keep thousands of stress cases behind a marker. Where the dropped cases outnumber the rest, an even sample
    of each test stands for them, large enough to outweigh the rest if it fails.
    """
    chosen = dict.fromkeys(kept)
    families: dict[str, list[pytest.Item]] = defaultdict(list)
    for item in dict.fromkeys([*collected, *kept]):
        path, _, name = item.nodeid.partition("::")
        families[f"{path}::{name.partition('[')[0]}"].append(item)
    share = min(max(len(chosen), _LEAST_SAMPLE) / max(len(collected) - len(chosen), 1), 1)
    for family in families.values():
        dropped = [item for item in family if item not in chosen]
        size = math.ceil(len(dropped) * share)
        chosen.update(dict.fromkeys(dropped[number * len(dropped) // size] for number in range(size)))
    places = {item: (number, len(family)) for family in families.values() for number, item in enumerate(family)}
    return {item: _describe(project, item, *places[item]) for item in chosen}


def _describe(project: Project, item: pytest.Item, number: int, cases: int) -> Test:
    path = relative(str(item.path))
    function = item.nodeid.partition("::")[2].partition("[")[0]
    key = f"{path}::{function}#{number}"
    if not isinstance(item, pytest.Function):
        return Test(key, item.nodeid, path, function)
    owners = [owner.__name__ for owner in getattr(item.cls, "__mro__", ())]
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    indirect = any(mark.kwargs.get("indirect") for mark in item.iter_markers())
    takes_fixtures = bool(owners or indirect or set(item._fixtureinfo.argnames) - set(parameters))
    origin, line = _origin(project, item, path)
    return Test(key, item.nodeid, path, function, cases, owners, origin, line, takes_fixtures)


def _origin(project: Project, item: pytest.Function, path: str) -> tuple[str, int]:
    with suppress(AttributeError, ValueError):
        code = inspect.unwrap(item.function).__code__
        if code.co_name == item.originalname and relative(code.co_filename) in project.content:
            return relative(code.co_filename), code.co_firstlineno
    # A decorator or a hook has put something else in the test's place.
    return (path if f"def {item.originalname}(".encode() in project.content.get(path, b"") else ""), 0
