"""Reads a batch: a folder of descriptions, or a JSONL file. All of it is checked before any of it runs."""

import ast
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from os.path import expanduser
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from pipeline.errors import BadInput
from pipeline.inputs import MAX_TEXT, read_text, read_user_tests
from roles.suite import USER_TESTS, tests_in
from sandbox.workspace import Files, WorkspaceError

MAX_BYTES = 64 * 2**20
DESCRIPTIONS = (".txt", ".md")
TESTS, HIDDEN = ".tests", ".hidden"
_NO_JOBS = ("readme.md", "readme.txt", "agents.md", "claude.md")


@dataclass(frozen=True)
class Problem:
    id: str
    description: str
    tests: Files
    hidden_tests: Files


class _Entry(BaseModel, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: str | None = Field(None, min_length=1, max_length=200)
    description: str | None = None
    description_file: str | None = Field(None, min_length=1)
    tests: str | None = Field(None, min_length=1)
    hidden_tests: str | None = Field(None, min_length=1)


def read_problems(source: Path) -> list[Problem]:
    home, entries = (source, _in_folder(source)) if source.is_dir() else (source.parent, _in_lines(source))
    visible, hidden = cache(read_user_tests), cache(_read_hidden_tests)  # many jobs may name one folder
    problems, places, folders = [], dict[str, str](), dict[Path, str]()
    shown: set[Path] = set()
    for number, (place, entry) in enumerate(entries, 1):
        with _at(place):
            file, tests, hidden_tests = (
                (home / expanduser(path)).resolve() if path else None
                for path in (entry.description_file, entry.tests, entry.hidden_tests)
            )
            id_ = entry.id or (file.stem if file else str(number))
            if places.setdefault(id_, place) != place:
                raise BadInput(f"the id {id_!r} is taken by {places[id_]}. Give each job its own.")
            description = _description(entry.description, file)
            problems.append(
                Problem(id_, description, visible(tests) if tests else {}, hidden(hidden_tests) if hidden_tests else {})
            )
        shown |= {tests} if tests else set()
        folders |= {hidden_tests: place} if hidden_tests else {}
    for folder, place in folders.items():
        if shown.intersection((folder, *folder.parents)):
            raise BadInput(f"{place}: {folder} is among tests that the roles see, so it is not hidden. Move it.")
    if not problems:
        raise BadInput(f"{source} holds no job. Pass a folder of .txt or .md files, or a JSONL file.")
    return problems


def _in_folder(folder: Path) -> Iterator[tuple[str, _Entry]]:
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    files = [path for path in paths if path.suffix.lower() in DESCRIPTIONS and path.name.lower() not in _NO_JOBS]
    beside = {path.name: path.name for path in paths if path.suffix in (TESTS, HIDDEN)}
    for stray in sorted(beside.keys() - {file.stem + suffix for file in files for suffix in (TESTS, HIDDEN)}):
        raise BadInput(f"{folder / stray} belongs to no description. Name it like its .txt or .md file.")
    for file in files:
        tests, hidden = beside.get(file.stem + TESTS), beside.get(file.stem + HIDDEN)
        entry = _Entry.model_construct(
            id=file.stem, description_file=f"./{file.name}", tests=tests, hidden_tests=hidden
        )
        yield str(file), entry


def _in_lines(file: Path) -> Iterator[tuple[str, _Entry]]:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise BadInput(f"{file} is past the limit of {MAX_BYTES >> 20} MiB. Split it, or use description_file.")
        text = content.decode("utf-8")
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    # Not `splitlines`, which also splits at characters that JSON allows inside a string.
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line := line.removeprefix("\ufeff").strip():  # files that were joined keep a mark each
            place = f"{file}, line {number}"
            try:
                yield place, _Entry.model_validate_json(line)
            except ValidationError as error:
                raise BadInput(f"{place}: {_complaint(error)}") from None


def _complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return f"{first['msg'].replace('line 1 ', '')}. Each line must be one JSON object."
    if first["type"] == "extra_forbidden":
        return f"there is no field {first['loc'][0]!r}. There are: {', '.join(_Entry.model_fields)}."
    return f"{first['loc'][0]}: {first['msg']}."


def _description(text: str | None, file: Path | None) -> str:
    if (text is None) == (file is None):
        raise BadInput("give either description or description_file.")
    text = read_text(file) if file else (text or "").replace("\r\n", "\n")
    if len(text.encode()) > MAX_TEXT:
        raise BadInput(f"the description is past the limit of {MAX_TEXT // 1024} KiB.")
    if not text.strip():
        raise BadInput("the description is empty.")
    return text.strip()


def _read_hidden_tests(folder: Path) -> Files:
    """Tests that cannot run would turn every pass into a false one."""
    files = read_user_tests(folder)
    for path in (path for path in files if path.endswith(".py")):
        try:
            ast.parse(files[path])
        except SyntaxError as error:
            raise BadInput(f"{folder / path.removeprefix(USER_TESTS)}, line {error.lineno}: {error.msg}.") from None
    if not tests_in(files):
        raise BadInput(f"{folder} holds no test function.")
    return files


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except (BadInput, WorkspaceError, ValueError) as error:  # the last for a path that no system allows
        raise BadInput(f"{place}: {str(error).removeprefix('--tests: ')}") from None
