"""Reads what the user hands in."""

import re
import sys
from os.path import expanduser
from pathlib import Path
from typing import BinaryIO

from pipeline.errors import BadInput
from roles.suite import USER_TESTS, is_test_file
from sandbox.workspace import Files, Workspace, is_secret

MAX_TEXT = 256 * 1024  # bytes


def read_text(path: Path, errors: str = "strict") -> str:
    try:
        with path.open("rb") as file:
            return text_in(file, str(path), errors)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def read_description(source: str) -> str:
    """From a file, or for `-` from standard input."""
    text = text_in(sys.stdin.buffer, "Standard input") if source == "-" else read_text(Path(expanduser(source)))
    if not text.strip():
        raise BadInput("The description is empty. Pass --description-file FILE, or - with the text on standard input.")
    return text.strip()


def read_user_tests(folder: Path) -> Files:
    if not folder.is_dir():
        raise BadInput(f"--tests: {folder} is not a folder.")
    files = Workspace(folder).snapshot()
    if not any(map(is_test_file, files)):
        raise BadInput(f"--tests: {folder} holds no test_*.py or *_test.py file.")
    if secrets := [path for path in folder.rglob("*") if is_secret(path.relative_to(folder).as_posix())]:
        raise BadInput(f"--tests: the model would see {secrets[0]}, which may hold secrets. Rename or move it.")
    for path, content in files.items():
        if path.endswith(".py") and re.search(rb"^\s*(from|import) +tests\b", content, re.M):
            raise BadInput(f"--tests: {path} imports `tests`, but will lie in {USER_TESTS}. Use a relative import.")
    return {USER_TESTS + path: content for path, content in files.items()}


def text_in(file: BinaryIO, name: str, errors: str = "strict") -> str:
    content = file.read(MAX_TEXT + 1)
    if len(content) > MAX_TEXT:
        raise BadInput(f"{name} is past the limit of {MAX_TEXT // 1024} KiB.")
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
