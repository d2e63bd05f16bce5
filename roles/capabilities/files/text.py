"""A file as text, in a form that gives back every byte: its BOM, its line endings, and whatever is not UTF-8."""

import re
from difflib import unified_diff

BOM = "\ufeff"


def decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def printable(text: str) -> str:
    return encoded(text).decode(errors="replace")


def is_utf8(text: str) -> bool:
    return printable(text) == text


def with_newlines_of(model: str, text: str) -> str:
    return re.sub(r"\r?\n", "\r\n" if 2 * model.count("\r\n") > model.count("\n") else "\n", text)


def diff(path: str, old: str | None, new: str | None) -> str:
    """A unified diff. None stands for no file."""
    names = ("/dev/null" if text is None else f"{side}/{path}" for side, text in (("a", old), ("b", new)))
    header = "--- {}\n+++ {}\n".format(*names)
    before, after = (re.findall(r".*\n|.+", text) for text in (old or "", new or ""))
    hunks = list(unified_diff(before, after))[2:]
    lines = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunks)
    return printable(header + "".join(lines))
