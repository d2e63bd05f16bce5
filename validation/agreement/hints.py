"""Arguments made up from a function's type hints."""

from collections.abc import Sequence
from random import Random
from typing import Any

from validation.agreement.literals import Call, parse
from validation.gate.evidence import Record

_SCALARS: dict[str, Sequence[Any]] = {
    "NoneType": (None,),
    "bool": (False, True),
    "int": (0, 1, 2, 3, 4, 5, 7, 10, 12, 100, -1, -2, -10),
    "float": (0.0, 1.0, 2.0, 0.5, 1.5, 2.5, 0.1, 3.75, 100.0, -1.0, -0.5, -2.5),
    "str": ("", "a", "b", "A", "aa", "ab", "aba", "Abc", "a b", " a", "a ", " ", "1", "a1", "a,b", "a\nb", "é"),
    "bytes": (b"", b"a", b"ab", b"\0", b"\xff"),
}
_COLLECTIONS = {"list": list, "set": set, "variadic": tuple}


class Hint(Record):
    kind: str
    parts: tuple["Hint", ...] = ()
    choices: tuple[str, ...] = ()


class Parameter(Record):
    keyword: str
    """Empty for one that is passed by position."""
    optional: bool
    hint: Hint


def generate(name: str, parameters: Sequence[Parameter], random: Random) -> Call | None:
    """None if the function needs an object, or gives no hint."""
    args, kwargs = [], {}
    for parameter in parameters:
        if parameter.optional and random.random() < 0.5:
            continue
        if not _is_literal(parameter.hint):
            if parameter.optional:
                continue
            return None
        if parameter.keyword:
            kwargs[parameter.keyword] = _draw(parameter.hint, random)
        else:
            args.append(_draw(parameter.hint, random))
    return Call(name, tuple(args), kwargs)


def _is_literal(hint: Hint) -> bool:
    if hint.kind == "union":
        return any(map(_is_literal, hint.parts))
    return hint.kind in _SCALARS or bool(hint.choices) or (bool(hint.parts) and all(map(_is_literal, hint.parts)))


def _draw(hint: Hint, random: Random) -> Any:
    some = range(random.randint(0, 4))
    match hint.kind:
        case "literal":
            return parse(random.choice(hint.choices))
        case "union":
            return _draw(random.choice(list(filter(_is_literal, hint.parts))), random)
        case "tuple":
            return tuple(_draw(part, random) for part in hint.parts)
        case "dict":
            return {_draw(hint.parts[0], random): _draw(hint.parts[-1], random) for _ in some}
        case kind if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](_draw(hint.parts[0], random) for _ in some)
    return random.choice(_SCALARS[hint.kind])
