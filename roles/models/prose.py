"""Finds files and JSON in a model's free text."""

import json
import re
from collections.abc import Sequence

from roles.core.model import Json

_FENCE = re.compile(r"^(?P<mark>`{3,})(?P<info>[^`\n]*)\n(?P<body>.*?)^(?P=mark)[ \t]*$", re.M | re.S)
_PATH = re.compile(r"(?:[\w.-]+/)+[\w.-]+\.\w+|[\w-]+\.py\b")
_LABEL_COMMENT = re.compile(rf"\A# *(?:file(?:name)?: *)?({_PATH.pattern}) *\n", re.I)
_NOT_FILES = {"bash", "sh", "shell", "console"}


def without_thoughts(text: str) -> str:
    """Drop a leading think block, which may hold drafts. One that was never closed is all draft."""
    return re.sub(r"\A\s*<(think|thinking)>.*?(</\1>|\Z)", "", text, flags=re.S)


def json_objects(text: str) -> list[Json]:
    """The outermost JSON objects in `text`."""
    objects, position = [], 0
    while (start := text.find("{", position)) >= 0:
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, start)
            objects.append(value)
        except (ValueError, RecursionError):
            position = start + 1
    return objects


def fenced_files(text: str, expected: Sequence[str] = ()) -> list[tuple[str, str]]:
    """Closed fences with the path that labels each. If none has a label, Python fences fill `expected` in order."""
    text = text.replace("\r\n", "\n")
    labelled: dict[str, str] = {}
    bare: list[str] = []
    position = 0
    for fence in _FENCE.finditer(text):
        line_before = text[position : fence.start()].strip().rpartition("\n")[2]
        info, body, position = fence["info"].strip().lower(), fence["body"], fence.end()
        if info in _NOT_FILES:
            continue
        if comment := _LABEL_COMMENT.match(body):
            labelled.setdefault(comment[1], body[comment.end() :].lstrip("\n"))
        elif paths := _PATH.findall(fence["info"]) or _PATH.findall(line_before):
            labelled.setdefault(paths[-1], body)
        elif info in ("", "py", "python"):
            bare.append(body)
    return list(labelled.items() or zip(expected, bare, strict=False))
