"""Search-and-replace edits that land exactly once, or not at all."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from pydantic import BaseModel, Field

from roles.capabilities.files.text import is_utf8, printable, with_newlines_of
from roles.core.tool import ToolError

_NEWLINE = r"(?:\r\n|(?<!\r)\n)"


class Edit(BaseModel):
    old: str = Field(min_length=1)
    new: str


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    """Every edit is matched against the original text, so their order does not matter."""
    if not is_utf8(text) and not all(edit.new.isascii() for edit in edits):
        raise ToolError("The file is not UTF-8, so only ASCII can be added to it. It is unchanged.")
    changes = sorted((*_span(text, edit.old), with_newlines_of(text, edit.new)) for edit in edits)
    if any(start < end for (_, end, _), (start, _, _) in pairwise(changes)):
        raise ToolError("Two edits overlap. Join them into one. The file is unchanged.")
    for start, end, new in reversed(changes):
        text = text[:start] + new + text[end:]
    return text


def _span(text: str, old: str) -> tuple[int, int]:
    lines = re.split(_NEWLINE, old)
    exact = _NEWLINE.join(map(re.escape, lines))
    lenient = rf"[ \t]*{_NEWLINE}".join(re.escape(line.rstrip()) for line in lines)
    for pattern in (exact, lenient):
        # The look-ahead also finds occurrences that overlap.
        spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
        if len(spans) == 1:
            return spans[0]
        if spans:
            raise ToolError(f"This occurs {len(spans)} times; add lines around it. The file is unchanged.\n{old}")
    raise ToolError(f"Not found, so the file is unchanged:\n{old}\nThe closest lines are:\n{_closest(text, old)}")


def _closest(text: str, old: str) -> str:
    lines, height = printable(text).splitlines(), len(old.splitlines())
    windows = ("\n".join(lines[top : top + height]) for top in range(len(lines)))
    matcher = SequenceMatcher(b=old.split())

    def likeness(window: str) -> float:
        matcher.set_seq1(window.split())
        return matcher.ratio()

    return max(windows, key=likeness, default="")
