"""What hollowed code returns: a value that goes along with anything but is the right answer to nothing."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Generator, Iterator
from typing import Any

_PATIENCE = 50_000
_PLAIN = (int, float, str, bytes, type(None))


class Switch:
    """Hollowed functions ask this object whether to run, and what to return if not.

    There are two moods, and a test must pass in both to be idle. The quiet value is false and empty. The loud value is
    true, holds everything, and its maker prints and spoils its arguments: tests that something does not happen need it.
    """

    def __init__(self, loud: bool) -> None:
        self.on = False
        self.loud = loud
        self.steps = 0

    def __call__(self) -> Nothing:
        caller = sys._getframe(1)
        arguments = list(caller.f_locals.values())
        if self.loud:
            print("hollow")
            for argument in arguments:
                if type(argument) is list:
                    argument.append(Nothing(self))
                elif type(argument) is dict:
                    argument["hollow"] = Nothing(self)
        # The same call gives an equal value, so that comparing a call with itself proves nothing.
        return Nothing(self, (caller.f_code, _fingerprint(arguments)))

    def step(self) -> None:
        self.steps += 1
        if self.steps > _PATIENCE:
            self.steps = 0
            raise RuntimeError("The test waits for something that hollow code never does.")

    def stand_in(self, value: object) -> object:
        """What replaces a constant, a class or any other object that a module holds."""
        if not isinstance(value, type):
            nothing = Nothing(self)
            vars(nothing).update(__name__=getattr(type(value), "__name__", ""), __doc__="hollow")
            return nothing
        members = {
            "__init__": lambda instance, *_, **__: Nothing.__init__(instance, self),
            "__module__": value.__module__,
            "__doc__": value.__doc__,
            "_switch": self,
        }
        return _NothingClass(value.__name__, (Nothing,), members)


class Nothing:
    def __init__(self, switch: Switch, origin: object = None) -> None:
        switch.step()
        self._switch = switch
        self._origin = origin or object()

    def _derive(self, *how: object, **_: object) -> Nothing:
        return Nothing(self._switch, (self._origin, _fingerprint(how)))

    def __getattr__(self, name: str) -> Nothing:
        if _is_introspection(name):
            raise AttributeError(name)
        return self._derive(name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Nothing):
            return NotImplemented
        return self._switch.loud or self._origin == other._origin

    def __bool__(self) -> bool:
        self._switch.step()
        return self._switch.loud

    def __contains__(self, member: object) -> bool:
        return self._switch.loud

    def __index__(self) -> int:
        return int(self._switch.loud)

    def __iter__(self) -> Iterator[Nothing]:
        return iter([self._derive()] if self._switch.loud else [])

    async def __aiter__(self) -> AsyncIterator[Nothing]:
        for member in self:
            yield member

    def __await__(self) -> Generator[None, None, Nothing]:
        yield
        return self

    def __lt__(self, other: object) -> bool:
        return False

    def __exit__(self, *_: object) -> None:
        pass

    def __repr__(self) -> str:
        return "<hollow>"

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __hash__(self) -> int:
        return 0

    __len__ = __index__
    __le__ = __gt__ = __ge__ = __lt__
    __setitem__ = __delitem__ = __exit__
    __call__ = __getitem__ = __enter__ = __aenter__ = __neg__ = __abs__ = __round__ = _derive
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __and__ = __or__ = _derive
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _derive

    async def __aexit__(self, *_: object) -> None:
        pass


class _NothingClass(type):
    _switch: Switch

    def __getattr__(cls, name: str) -> Any:
        if _is_introspection(name):
            raise AttributeError(name)
        return Nothing(cls._switch, (cls, name))

    def __iter__(cls) -> Iterator[Nothing]:
        return iter(Nothing(cls._switch))

    def __getitem__(cls, parameters: object) -> type:
        return cls


def _fingerprint(value: Any, depth: int = 4) -> object:
    """Equal for equal plain data, and found without running any of the project's code."""
    if type(value) in (list, tuple, dict) and depth and len(value) < 100:
        return [_fingerprint(member, depth - 1) for member in (value.items() if type(value) is dict else value)]
    # Holding the value keeps its id from being used again, and tuples compare it only if the ids match.
    return value if type(value) in _PLAIN else (id(value), value)


def _is_introspection(name: str) -> bool:
    return name.startswith(("_", "pytest"))
