"""A failure in words: what happened, where, and who can mend it."""

from __future__ import annotations

import ast
import os
import re
import traceback
from collections.abc import Iterable, Sequence
from typing import Any

import pytest

from .project import Project, relative
from .records import Result

Frame = tuple[str, int, str]
"""A path in the project, a line and a function."""

_MESSAGE = 2000
_VALUE = 600
_FRAMES = 6
_MISUSES = ("Skipped", "SkipTest", "XFailed", "UsageError", "Exit", "InvalidArgument", "FailedHealthCheck")


def explain(project: Project, error: BaseException, outcome: str, phase: str, parameters: dict[str, Any]) -> Result:
    error = _underlying(error)
    frames = frames_of(error)
    message = _message(error)
    given = "".join(f"given {name} = {show(value, 200)}\n" for name, value in list(parameters.items())[:8])
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    because = f"\nwhile handling {clip(_message(cause), _VALUE)}" if cause else ""
    detail = f"{given}{quote(project, frames)}{clip(message, _MESSAGE)}{because}"
    return Result(outcome, phase, _blame(project, error, frames), _headline(error, message), detail)


def frames_of(error: BaseException) -> list[Frame]:
    steps = traceback.walk_tb(error.__traceback__)
    frames = [(relative(frame.f_code.co_filename), line, frame.f_code.co_name) for frame, line in steps]
    if isinstance(error, SyntaxError):
        frames.append((relative(error.filename or ""), error.lineno or 1, "<module>"))
    return [frame for frame in frames if frame[0]]


def quote(project: Project, frames: Sequence[Frame]) -> str:
    """One line of source for each frame, so that nothing shows of other cases."""
    frames = list(dict.fromkeys(frames))
    if len(frames) > _FRAMES:
        frames = [*frames[:2], *frames[2 - _FRAMES :]]
    return "".join(f"{path}:{line} in {name}\n    {_line(project, path, line)}\n" for path, line, name in frames)


def compare(operator: str, left: object, right: object) -> str:
    """Stands in for pytest's diff, which can take minutes over large values."""
    ours, theirs = show(left, 10**6), show(right, 10**6)
    lines = [f"{clip(ours, _VALUE)} {operator} {clip(theirs, _VALUE)}"]
    if operator == "==" and max(len(ours), len(theirs)) > 80:
        at = len(os.path.commonprefix([ours, theirs]))  # noqa: RUF071
        around = slice(max(at - 30, 0), at + 50)
        lines += [f"first difference, at character {at}:", f"left:  {ours[around]}", f"right: {theirs[around]}"]
    # pytest indents lines that start with a tilde, and puts the text through the % operator.
    return "\n~".join(line.replace("\n", "\\n") for line in lines).replace("%", "%%")


def show(value: object, limit: int) -> str:
    try:
        return clip(repr(value), limit)
    except Exception:
        return f"<{type(value).__name__} whose repr fails>"


def clip(text: str, limit: int) -> str:
    if len(text) > limit:
        text = f"{text[: limit * 3 // 4]} ...[{len(text) - limit} characters]... {text[-limit // 4 :]}"
    return text.encode(errors="backslashreplace").decode()


def _underlying(error: BaseException) -> BaseException:
    """The exception inside the wrappers of pytest, doctest and task groups."""
    kind = type(error).__name__
    if kind in ("CollectError", "ConftestImportFailure") and (error.__cause__ or error.__context__):
        return _underlying(error.__cause__ or error.__context__ or error)
    if kind == "MultipleDoctestFailures":
        return _underlying(vars(error)["failures"][0])
    if kind == "UnexpectedException":
        return _underlying(vars(error)["exc_info"][1])
    members = getattr(error, "exceptions", None) if kind.endswith(("ExceptionGroup", "FlakyFailure")) else None
    return _underlying(members[0]) if members else error


def _message(error: BaseException) -> str:
    if isinstance(error, pytest.FixtureLookupError):
        return f"FixtureLookupError: {error.msg or f'fixture {error.argname!r} not found'}"
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    if type(error).__name__ == "DocTestFailure":
        example, got = vars(error)["example"], vars(error)["got"]
        return f"DocTestFailure: expected {example.want.strip()!r}, got {got.strip()!r}\n>>> {example.source}"
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def _headline(error: BaseException, message: str) -> str:
    line = clip(message.partition("\n")[0], 300)
    return re.sub(r" \(/work/[^)]*\)", "", line) if isinstance(error, ImportError) else line


def _blame(project: Project, error: BaseException, frames: Sequence[Frame]) -> str:
    if isinstance(error, pytest.FixtureLookupError):
        return "test"
    if any(path not in project.tests for path, _, _ in frames):
        return "code"
    if isinstance(error, ImportError):
        return "code" if _lacks_code(project, error, frames) else "test"
    if isinstance(error, (NameError, SyntaxError)) or type(error).__name__ in _MISUSES:
        return "test"
    # With no frame of the project's, pytest itself objected to how the test is written.
    return "test" if not frames and isinstance(error, pytest.fail.Exception) else "code"


def _lacks_code(project: Project, error: ImportError, frames: Sequence[Frame]) -> bool:
    """Whether a test's failed import was of the project: by its name, or because the test imports no other part."""
    if (error.name or "").partition(".")[0] in project.names:
        return True
    imported = {name for path, _, _ in frames if path in project.content for name in imports_of(project.tree(path))}
    return isinstance(error, ModuleNotFoundError) and not imported & project.names


def imports_of(tree: ast.AST) -> Iterable[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _line(project: Project, path: str, number: int) -> str:
    lines = project.text(path).split("\n") if path in project.content else []
    line = lines[number - 1].strip() if 0 < (number or 0) <= len(lines) else ""
    # A failure at a decorator would otherwise show the parameters of every case.
    return "@..." if line.startswith("@") else clip(line, 200)
