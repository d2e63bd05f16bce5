"""Search-and-replace edits that land exactly once, or not at all."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from pydantic import BaseModel, Field

from roles.core.tool import ToolError


class Edit(BaseModel):
    old: str = Field(min_length=1)
    new: str


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    """Every edit is matched against the original text, so their order does not matter."""
    newline = "\r\n" if "\r\n" in text else "\n"
    changes = sorted((*_span(text, edit.old), re.sub(r"\r?\n", newline, edit.new)) for edit in edits)
    if any(start < end for (_, end, _), (start, _, _) in pairwise(changes)):
        raise ToolError("Two edits overlap. Join them into one. The file is unchanged.")
    for start, end, new in reversed(changes):
        text = text[:start] + new + text[end:]
    return text


def _span(text: str, old: str) -> tuple[int, int]:
    lenient = r"[ \t]*\r?\n".join(re.escape(line.rstrip()) for line in old.split("\n"))
    for pattern in (re.escape(old), lenient):
        # The look-ahead also finds occurrences that overlap.
        spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
        if len(spans) == 1:
            return spans[0]
        if spans:
            raise ToolError(f"This occurs {len(spans)} times; add lines around it. The file is unchanged.\n{old}")
    raise ToolError(f"Not found, so the file is unchanged:\n{old}\nThe closest lines are:\n{_closest(text, old)}")


def _closest(text: str, old: str) -> str:
    lines, height = text.encode(errors="replace").decode().splitlines(), len(old.splitlines())
    windows = ("\n".join(lines[top : top + height]) for top in range(len(lines)))
    matcher = SequenceMatcher(b=old.split())

    def likeness(window: str) -> float:
        matcher.set_seq1(window.split())
        return matcher.ratio()

    return max(windows, key=likeness, default="")
