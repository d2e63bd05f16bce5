"""Python literals, and calls made of them: the only values that cross between a sandbox, a model and a test."""

import ast
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

RELATIVE = 1e-6
ABSOLUTE = 1e-9


@dataclass(frozen=True)
class Call:
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError` for anything but a name applied to literals."""
        match _expression(text):
            case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if all(each.arg for each in keywords):
                return cls(name, tuple(map(_value, args)), {str(each.arg): _value(each.value) for each in keywords})
        raise ValueError("it is not a call of a function by its name")

    def __str__(self) -> str:
        named = (f"{key}={source(value)}" for key, value in self.kwargs.items())
        return f"{self.name}({', '.join((*map(source, self.args), *named))})"


def parse(text: str) -> Any:
    """Raises `ValueError` for anything but a literal that `source` can write again."""
    return _value(_expression(text))


def source(value: Any, write_float: Callable[[float], str] = repr) -> str:
    """Like `repr`, but the same in every process. `write_float` is not used for keys and members of sets."""
    match value:
        case list():
            return f"[{', '.join(source(item, write_float) for item in value)}]"
        case tuple():
            return f"({', '.join(source(item, write_float) for item in value)}{',' * (len(value) == 1)})"
        case set() if value:
            return f"{{{', '.join(sorted(map(source, value)))}}}"
        case dict():
            return f"{{{', '.join(f'{source(key)}: {source(item, write_float)}' for key, item in value.items())}}}"
        case float() if math.isfinite(value):
            return write_float(value)
        case None | int() | str() | bytes() | set():
            return repr(value)
    raise ValueError(f"{value!r} is not a plain Python literal")


def alike(one: Any, other: Any) -> bool:
    """Python's `==`, with a tolerance for floats at any depth."""
    match one, other:
        case (float(), float() | int()) | (int(), float()) if max(abs(one), abs(other)) < 1e308:
            return math.isclose(one, other, rel_tol=RELATIVE, abs_tol=ABSOLUTE)
        case (list(), list()) | (tuple(), tuple()):
            return len(one) == len(other) and all(map(alike, one, other))
        case dict(), dict():
            return one.keys() == other.keys() and all(alike(item, other[key]) for key, item in one.items())
    return bool(one == other)


def _expression(text: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError("it is not valid Python") from error


def _value(node: ast.expr) -> Any:
    try:
        value = ast.literal_eval(node)
        source(value)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError("it is not a plain Python literal") from error
    return value
