"""Text from models and programs, made safe for a terminal."""

import re


def printable(text: str) -> str:
    """Without control characters, which could repaint the screen or reach the clipboard."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 3] + "..."


def verbatim(text: str) -> str:
    """For text that the user approves: nothing in it is hidden, so what cannot be printed is spelt out."""
    return "".join(each if each.isprintable() or each in "\n\t" else repr(each)[1:-1] for each in text)
