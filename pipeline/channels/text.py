"""Text from models and programs, made safe for a terminal."""

import re


def printable(text: str) -> str:
    """Without control characters, which could repaint the screen or reach the clipboard."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 3] + "..."
