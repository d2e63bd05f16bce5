"""When an output counts as the one that was expected."""

import glob
import json
import math
from fnmatch import fnmatchcase
from typing import Any

ANY = "..."


def matches(expected: str, actual: str) -> bool:
    """Whole outputs, apart from spacing and `...`. JSON may also have more keys than were asked for."""
    if same_text(expected, actual):
        return True
    wanted, got = json_documents(expected), json_documents(actual)
    if not got:
        return False
    if not wanted:  # Such as {"id": 1, ...}, against a body written without spaces.
        return same_text(expected, "\n".join(json.dumps(document, ensure_ascii=False) for document in got))
    if all(isinstance(document, dict) and "jsonrpc" in document for document in got):  # Replies come in any order.
        return all(any(same_value(one, other, loose=True) for other in got) for one in wanted)
    return same_value(wanted, got, loose=True)


def json_documents(text: str) -> list[Any]:
    """The objects or arrays of a JSON or JSON Lines text. Bare values do not count: a program's 4.0 is not 4."""
    for pieces in ([text], filter(str.strip, text.split("\n"))):
        try:
            documents = [json.loads(piece) for piece in pieces]
        except (ValueError, RecursionError):
            continue
        return documents if all(isinstance(document, dict | list) for document in documents) else []
    return []


def same_text(expected: str, actual: str) -> bool:
    pattern = "*".join(map(glob.escape, " ".join(expected.split()).split(ANY)))
    return fnmatchcase(" ".join(actual.split()), pattern)


def same_value(expected: Any, actual: Any, *, loose: bool) -> bool:
    """`loose` allows extra keys, and wildcards in strings."""
    if loose and isinstance(expected, str) and ANY in expected:
        return expected == ANY or (isinstance(actual, str) and same_text(expected, actual))
    if {type(expected), type(actual)} in ({float}, {float, int}):
        return max(abs(expected), abs(actual)) < 1e308 and math.isclose(expected, actual, abs_tol=1e-12)
    if type(expected) is not type(actual):
        return False
    if isinstance(expected, dict):
        keys = expected.keys() <= actual.keys() if loose else expected.keys() == actual.keys()
        return keys and all(same_value(value, actual[key], loose=loose) for key, value in expected.items())
    if isinstance(expected, list | tuple):
        pairs = zip(expected, actual, strict=False)
        return len(expected) == len(actual) and all(same_value(*pair, loose=loose) for pair in pairs)
    return bool(expected == actual)
