"""Reads what the user hands in."""

import sys
from pathlib import Path
from typing import BinaryIO

from pipeline.errors import BadInput
from roles.suite import USER_TESTS
from sandbox.workspace import Files, Workspace

MAX_TEXT = 256 * 1024  # bytes


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return _text(file, str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def read_description(source: str) -> str:
    """From a file, or for `-` from standard input."""
    text = _text(sys.stdin.buffer, "Standard input") if source == "-" else read_text(Path(source).expanduser())
    if not text.strip():
        raise BadInput("The description is empty. Pass --description-file FILE, or - with the text on standard input.")
    return text.strip()


def read_user_tests(folder: Path) -> Files:
    if not folder.is_dir():
        raise BadInput(f"--tests: {folder} is not a folder.")
    files = Workspace(folder).snapshot()
    if not any(Path(path).match("test_*.py") or path.endswith("_test.py") for path in files):
        raise BadInput(f"--tests: {folder} holds no test_*.py or *_test.py file.")
    return {USER_TESTS + path: content for path, content in files.items()}


def _text(file: BinaryIO, name: str) -> str:
    content = file.read(MAX_TEXT + 1)
    if len(content) > MAX_TEXT:
        raise BadInput(f"{name} is past the limit of {MAX_TEXT // 1024} KiB.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
