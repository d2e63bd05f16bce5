"""Read, write, edit, list and search the files of a workspace."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from typing import Any

from pydantic import BaseModel, Field

from roles.capabilities.files.edits import Edit, apply_edits
from roles.capabilities.files.guards import check_rewrite, unwrapped
from roles.core.capability import Capability
from roles.core.tool import Effect, Tool, ToolError
from roles.source import bare_path, syntax_error
from sandbox.workspace import Workspace, WorkspaceError

MAX_RESULT = 30_000  # characters


class OnPath(BaseModel):
    path: str


class Read(OnPath):
    """Read a file."""

    first_line: int = Field(1, ge=1)


class Write(OnPath):
    """Create a file, or replace one whole. Write all your files in one reply."""

    content: str


class Change(OnPath):
    """Change parts of a file. Each `old` must occur once in it. All edits apply, or none."""

    edits: list[Edit] = Field(min_length=1)


class List(BaseModel):
    """List the files."""

    pattern: str = "*"


class Search(List):
    """Find the lines that hold a text, in any letter case."""

    text: str = Field(min_length=1)


class FileTools(Capability):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def tools(self) -> Sequence[Tool[Any]]:
        return (
            Tool("read_file", Read, Effect.READ, self._read, self._locate),
            Tool("write_file", Write, Effect.WRITE, self._write, self._locate),
            Tool("edit_file", Change, Effect.WRITE, self._edit, self._locate),
            Tool("list_files", List, Effect.READ, self._list),
            Tool("search_files", Search, Effect.READ, self._search),
        )

    def _locate(self, call: OnPath) -> str:
        path = bare_path(call.path)
        if path.endswith("/"):
            raise ToolError(f"{path} is a folder. Name a file; its folders are made with it.")
        with _as_tool_error(path):
            return self._workspace.locate(path)

    async def _read(self, call: Read) -> str:
        lines = _printable(self._load(self._locate(call))).splitlines()
        return _page(lines[call.first_line - 1 :], call.first_line) or "(empty)"

    async def _write(self, call: Write) -> str:
        path = self._locate(call)
        old = self._load(path) if self._workspace.exists(path) else ""
        new = unwrapped(path, call.content)
        check_rewrite(path, old, new)
        return self._save(path, old, new)

    async def _edit(self, call: Change) -> str:
        path = self._locate(call)
        old = self._load(path)
        return self._save(path, old, apply_edits(old, call.edits))

    async def _list(self, call: List) -> str:
        return _page(self._paths(call)) or "No files."

    async def _search(self, call: Search) -> str:
        hits = [
            f"{path}:{number}: {line[:200]}"
            for path in self._paths(call)
            for number, line in enumerate(_printable(self._load(path)).splitlines(), 1)
            if call.text.casefold() in line.casefold()
        ]
        return _page(hits) or "No line holds that text."

    def _paths(self, call: List) -> list[str]:
        return [path for path in self._workspace.paths() if fnmatch(path, call.pattern.replace("**/", "*"))]

    def _load(self, path: str) -> str:
        with _as_tool_error(path):
            # Bytes that are not UTF-8 survive an edit unchanged.
            return self._workspace.read(path).decode(errors="surrogateescape")

    def _save(self, path: str, old: str, new: str) -> str:
        before, after = (text.encode(errors="surrogateescape") for text in (old, new))
        error = syntax_error(path, after)
        if error and old and not syntax_error(path, before):
            raise ToolError(f"{error}\nThe file is unchanged.")
        with _as_tool_error(path):
            self._workspace.write(path, after)
        if error:  # kept, since one edit costs less than the whole file again
            raise ToolError(f"{error}\nThe file is saved, but cannot run until that is mended.")
        return f"Saved {path}."


@contextmanager
def _as_tool_error(path: str) -> Iterator[None]:
    try:
        yield
    except WorkspaceError as error:
        raise ToolError(str(error)) from error
    except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise ToolError(f"{path}: {error.strerror}.") from error  # a full disk is not the model's to mend


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _page(lines: Sequence[str], first: int = 1) -> str:
    text = "\n".join(lines)
    if len(text) <= MAX_RESULT:
        return text
    shown = text[:MAX_RESULT]
    last = first + shown.count("\n")
    return f"{shown}\n[cut in line {last} of {first + len(lines) - 1}]"
