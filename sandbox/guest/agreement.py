"""Watch or call one candidate's functions. The request is JSON on stdin; findings are JSON lines on stdout.

Each line is sent as soon as it is known, so that a run which is cut short still counts as far as it got.
"""

from __future__ import annotations

import ast
import builtins
import collections.abc
import functools
import inspect
import json
import os
import pkgutil
import signal
import sys
import tempfile
import types
import typing
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TextIO

LONGEST = 2_000
"""Characters in a value that is still worth comparing, or showing to anyone."""
MOST_RECORDED = 100
MOST_LATE = 10
"""Calls of one function that may run out of time before the rest are given up."""
CPU_SECONDS = 0.2
WALL_SECONDS = 3.0

_SCALARS = (type(None), bool, int, float, str, bytes)
_CONTAINERS = (list, tuple, set, dict)


def record(out: TextIO, functions: list[str]) -> int:
    """Report each function's parameters, then run the tests and report the calls that they lead to."""
    import pytest

    for name, function in _resolved(functions):
        with suppress(Exception):  # A hint may name something that does not exist.
            _send(out, function=name, parameters=list(_parameters(function)))
        watched = _watched(out, name, function)
        package = name.partition(":")[0].partition(".")[0]
        for module in [module for path, module in sys.modules.items() if path.partition(".")[0] == package]:
            vars(module).update({key: watched for key, value in vars(module).items() if value is function})
    options = ["-p", "no:cacheprovider", "--import-mode=importlib", "--continue-on-collection-errors"]
    return int(pytest.main([*options, "--assert=plain", "--tb=no", "-o", "pythonpath=tests", "tests"]))


def call(out: TextIO, calls: list[tuple[str, str]]) -> int:
    """Make the calls in a child, which a timer kills. A new child then takes over from the next call."""
    functions = dict(_resolved(sorted({name for name, _ in calls})))
    os.chdir(tempfile.mkdtemp())  # An input may be taken for a path.
    waiting = [(number, name, arguments) for number, (name, arguments) in enumerate(calls)]
    late: Counter[str] = Counter()
    while waiting:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                _work(os.fdopen(writing, "w"), functions, waiting)
            finally:
                os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as answers:
            for line in answers:
                _send(out, number=waiting.pop(0)[0], **json.loads(line))
        os.waitpid(child, 0)
        if waiting:
            number, name, _ = waiting.pop(0)
            _send(out, number=number, kind="stuck")
            late[name] += 1
            waiting = [each for each in waiting if late[each[1]] < MOST_LATE]
    return 0


def _work(out: TextIO, functions: dict[str, Any], calls: Sequence[tuple[int, str, str]]) -> None:
    timers = {signal.ITIMER_PROF: CPU_SECONDS, signal.ITIMER_REAL: WALL_SECONDS}
    importing = builtins.__import__

    def untimed_import(*args: Any, **kwargs: Any) -> Any:
        """A function that loads a large library at first use is not stuck."""
        left = {timer: signal.setitimer(timer, 0)[0] for timer in timers}
        try:
            return importing(*args, **kwargs)
        finally:
            for timer, seconds in left.items():
                signal.setitimer(timer, seconds)

    builtins.__import__ = untimed_import
    for _, name, arguments in calls:
        args, kwargs = ast.literal_eval(arguments)
        for timer, seconds in timers.items():
            signal.setitimer(timer, seconds)
        try:
            text = _literal(functions[name](*args, **kwargs)) if name in functions else None
        except BaseException as error:
            _send(out, kind="raised", text=type(error).__name__)
        else:
            _send(out, kind="returned" if text else "unknown", text=text or "")


def _resolved(names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Those of the names that are plain functions, and can be imported."""
    for name in names:
        try:
            found = pkgutil.resolve_name(name)
        except (Exception, SystemExit):
            continue
        if callable(found) and not inspect.isclass(found) and not inspect.iscoroutinefunction(found):
            yield name, found


def _watched(out: TextIO, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    seen: set[str] = set()
    depth = 0

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        # Taken first, as the function may change its arguments. Its calls to itself are no test's.
        arguments = None if depth or len(seen) >= MOST_RECORDED else _literal((args, kwargs))
        depth, refused = depth + 1, True
        try:
            result = function(*args, **kwargs)
            refused = False
            return result
        finally:
            depth -= 1
            if arguments and arguments not in seen:
                seen.add(arguments)
                _send(out, function=name, arguments=arguments, refused=refused)

    return watched


def _parameters(function: Callable[..., Any]) -> Iterator[dict[str, Any]]:
    hints = typing.get_type_hints(function)
    for name, each in inspect.signature(function).parameters.items():
        optional = each.default is not each.empty
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or (optional and each.kind is each.POSITIONAL_ONLY):
            continue
        by_name = optional or each.kind is each.KEYWORD_ONLY
        yield {"keyword": name if by_name else "", "optional": optional, "hint": _hint(hints.get(name))}


def _hint(hint: Any) -> dict[str, Any]:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Literal:
        return {"kind": "literal", "choices": list(filter(None, map(_literal, parts)))}
    if origin is typing.Union or origin is getattr(types, "UnionType", typing.Union):
        return {"kind": "union", "parts": list(map(_hint, parts))}
    if Ellipsis in parts and origin is tuple:
        return {"kind": "variadic", "parts": [_hint(parts[0])]}
    abc = collections.abc
    stand_ins: dict[Any, type] = {abc.Sequence: list, abc.Iterable: list, abc.Collection: list, abc.Mapping: dict}
    origin = stand_ins.get(origin, origin)
    if origin in _SCALARS or (origin in _CONTAINERS and parts):
        return {"kind": origin.__name__, "parts": list(map(_hint, parts))}
    return {"kind": "object"}


def _literal(value: Any) -> str | None:
    try:
        text = repr(_plain(value))
    except (TypeError, ValueError, RecursionError):
        return None
    return text if len(text) <= LONGEST else None


def _plain(value: Any) -> Any:
    """A Counter equals a dict, and a named tuple a tuple. An object is no literal, whatever its repr looks like."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, _CONTAINERS) and len(value) <= LONGEST:
        if isinstance(value, dict):
            return {_plain(key): _plain(item) for key, item in value.items()}
        return next(kind for kind in _CONTAINERS if isinstance(value, kind))(map(_plain, value))
    raise TypeError


def _send(out: TextIO, **finding: Any) -> None:
    print(json.dumps(finding), file=out, flush=True)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    findings = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Whatever the candidate prints must not pass for a finding.
    sys.path[0] = os.getcwd()  # noqa: PTH109
    os._exit(globals()[sys.argv[1]](findings, **request))  # Without waiting for the candidate's threads.
