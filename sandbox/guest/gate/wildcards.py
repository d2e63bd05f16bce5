"""Finds values that compare equal to anything, which make every assertion about them true."""

from __future__ import annotations

import copy
import dataclasses
import numbers
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

# No honest value equals both of a pair. The whole numbers differ by a large prime, for the sake of modular arithmetic.
_DECOYS: tuple[tuple[Any, Any], ...] = (
    (-7919, 96810),
    (-7919.25, 96810.75),
    ("qzx decoy", "another one, jvk"),
    (b"qzx", b"jvk decoy"),
    ([-7919], ["qzx", None]),
    ((-7919,), ("qzx", None)),
    ({"qzx": 1}, {"jvk": 2, 3: 4}),
    ({"qzx"}, {"jvk", 3}),
    (True, False),
)
_BREADTH = 30


def parts(value: Any, depth: int = 3) -> Iterator[Any]:
    """The value and, near its surface, what it holds, leaving out the built-in types."""
    kind = type(value)
    if kind.__module__ != "builtins" or kind.__flags__ & 1 << 9:  # Py_TPFLAGS_HEAPTYPE: a class can claim any module.
        yield value
    members: Any = ()
    if issubclass(kind, dict):
        members = dict.values(value)
    elif kind in (list, set, frozenset) or issubclass(kind, tuple):
        members = tuple.__iter__(value) if issubclass(kind, tuple) else value
    elif dataclasses.is_dataclass(kind):
        members = getattr(value, "__dict__", {}).values()
    for member in islice(members, _BREADTH if depth else 0):
        yield from parts(member, depth - 1)


def fits_anything(value: Any, relation: str) -> bool:
    if relation == "In":
        return _holds(lambda: "qzx decoy" in value) and _holds(lambda: "\0jvk" in value)
    if relation == "Sub":
        return _holds(lambda: abs(value - 7919) < 1) and _holds(lambda: abs(value - 112648) < 1)
    if relation in ("Lt", "LtE", "Gt", "GtE"):
        return (_holds(lambda: value < -7919) and _holds(lambda: value > 96810)) or (
            _holds(lambda: value <= -7919) and _holds(lambda: value >= 96810)
        )
    return any(_equal(value, one) and _equal(value, other) for one, other in _DECOYS)


def ignores_its_state(value: Any) -> bool:
    """Whether an object equals a copy of itself in which all that it holds is different."""
    state = getattr(value, "__dict__", None)
    if not state or any(base.__module__ == "builtins" for base in type(value).__mro__[:-1]):
        return False
    with suppress(Exception):
        twin = copy.copy(value)
        if twin is not value:
            vars(twin).update({k: v + 7919 if isinstance(v, numbers.Real) else object() for k, v in state.items()})
            return _equal(value, twin)
    return False


def _equal(value: Any, other: Any) -> bool:
    return _holds(lambda: value == other)


def _holds(claim: Callable[[], object]) -> bool:
    with suppress(Exception):
        return claim() is True
    return False
