"""Read, write, edit, list and search the files of a workspace."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from typing import Any

from pydantic import BaseModel, Field

from roles.capabilities.files.edits import Edit, apply_edits
from roles.capabilities.files.guards import check_rewrite, unwrapped
from roles.capabilities.files.text import BOM, decoded, diff, encoded, printable, with_newlines_of
from roles.core.capability import Capability
from roles.core.tool import Effect, Tool, ToolError
from roles.source import bare_path, syntax_error
from sandbox.threads import in_thread
from sandbox.workspace import Change, Workspace, WorkspaceError, stamp_of

MAX_RESULT = 30_000  # characters


class OnPath(BaseModel):
    path: str


class Read(OnPath):
    """Read a file."""

    first_line: int = Field(1, ge=1)


class Write(OnPath):
    """Create a file, or replace one whole. Write all your files in one reply."""

    content: str


class Amend(OnPath):
    """Change parts of a file. Each `old` must occur once in it. All edits apply, or none."""

    edits: list[Edit] = Field(min_length=1)


class List(BaseModel):
    """List the files."""

    pattern: str = "*"


class Search(List):
    """Find the lines that hold a text, in any letter case."""

    text: str = Field(min_length=1)


class FileTools(Capability):
    def __init__(self, workspace: Workspace, *, checks_syntax: bool = True) -> None:
        """A user's own project may be in a newer Python than Trivet can read, so there syntax goes unchecked."""
        self._checks_syntax = checks_syntax
        self._workspace = workspace
        self._known: dict[str, str | None] = {}  # the stamp that a file has, unless the user has changed it

    async def open(self) -> None:
        self._workspace.watchers.append(self._follow)

    async def close(self) -> None:
        self._workspace.watchers.remove(self._follow)

    def tools(self) -> Sequence[Tool[Any]]:
        return (
            Tool("read_file", Read, Effect.READ, self._read, self._locate),
            Tool("write_file", Write, Effect.WRITE, self._save, self._locate, self._preview, redone=True),
            Tool("edit_file", Amend, Effect.WRITE, self._save, self._locate, self._preview, redone=True),
            Tool("list_files", List, Effect.READ, self._list),
            Tool("search_files", Search, Effect.READ, self._search),
        )

    def _follow(self, change: Change) -> None:
        before = stamp_of(change.before)
        if self._known.get(change.path, before) == before:
            self._known[change.path] = stamp_of(change.after)

    def _locate(self, call: OnPath) -> str:
        path = bare_path(call.path)
        if path.endswith("/"):
            raise ToolError(f"{path} is a folder. Name a file; its folders are made with it.")
        with _as_tool_error(path):
            real = self._workspace.locate(path)
        # A write shows what the file held, in its diff or its complaint, so it counts as a read too.
        for effect in (Effect.READ,) if isinstance(call, Read) else (Effect.READ, Effect.WRITE):
            if rule := self._denying(effect, path, real):
                raise ToolError(f"The user's rule `{rule}` forbids this.")
        return real

    def _denying(self, effect: Effect, path: str, real: str) -> str | None:
        permissions = self.agent.permissions
        return permissions.denying_path(effect, real) or permissions.denying_path(effect, path)

    async def _read(self, call: Read) -> str:
        path = self._locate(call)
        with _as_tool_error(path):
            self._known[path] = stamp_of(self._workspace.version(path))
        lines = self._lines(path)
        return _page(lines[call.first_line - 1 :], call.first_line) or "(empty)"

    def _preview(self, call: Write | Amend) -> str:
        return diff(*self._draft(call))

    async def _save(self, call: Write | Amend) -> str:
        path, _, new = self._draft(call)
        error = self._syntax_error(path, new)
        with _as_tool_error(path):
            self._workspace.write(path, encoded(new))
        if error:  # kept, since one edit costs less than the whole file again
            raise ToolError(f"{error}\nThe file is saved, but cannot run until that is mended.")
        return f"Saved {path}."

    def _draft(self, call: Write | Amend) -> tuple[str, str | None, str]:
        """The path, its text if it exists, and the text that the call would give it."""
        path = self._locate(call)
        with _as_tool_error(path):
            version = self._workspace.version(path)
        if isinstance(call, Amend):
            old = self._load(path)
            new = apply_edits(old, call.edits)
        elif self._known.setdefault(path, stamp_of(version)) != stamp_of(version):
            raise ToolError(f"The user has changed {path} meanwhile. Read it again first.")
        else:
            old, new = decoded(version.content) if version else "", unwrapped(path, call.content)
            check_rewrite(path, old, new)
            new = with_newlines_of(old, new) if "\n" in old else new
            new = BOM + new.removeprefix(BOM) if old.startswith(BOM) else new
        if old and (error := self._syntax_error(path, new)) and not self._syntax_error(path, old):
            raise ToolError(f"{error}\nThe file is unchanged.")
        return path, old if version else None, new

    def _syntax_error(self, path: str, text: str) -> str | None:
        return syntax_error(path, encoded(text)) if self._checks_syntax else None

    async def _list(self, call: List) -> str:
        return _page(await in_thread(self._paths, call)) or "No files."

    async def _search(self, call: Search) -> str:
        return _page(await in_thread(self._hits, call)) or "No line holds that text."

    def _hits(self, call: Search) -> list[str]:
        hits = []
        for path in self._paths(call):
            with suppress(ToolError):
                numbered = enumerate(self._lines(path), 1)
                hits += [f"{path}:{n}: {line[:200]}" for n, line in numbered if call.text.casefold() in line.casefold()]
        return hits

    def _paths(self, call: List) -> list[str]:
        paths = (path for path in self._workspace.paths() if fnmatch(path, call.pattern.replace("**/", "*")))
        return [path for path in paths if not self._denying(Effect.READ, path, self._workspace.locate(path))]

    def _lines(self, path: str) -> list[str]:
        if "\0" in (text := self._load(path)):
            raise ToolError(f"{path} is binary or UTF-16, and cannot be shown.")
        return text.removeprefix(BOM).splitlines()

    def _load(self, path: str) -> str:
        with _as_tool_error(path):
            return decoded(self._workspace.read(path))


@contextmanager
def _as_tool_error(path: str) -> Iterator[None]:
    try:
        yield
    except WorkspaceError as error:
        raise ToolError(str(error)) from error
    except OSError as error:
        if error.errno == errno.ENOSPC:  # a full disk is not the model's to mend
            raise
        raise ToolError(f"{path}: {error.strerror}.") from error


def _page(lines: Sequence[str], first: int = 1) -> str:
    text = printable("\n".join(lines))
    if len(text) <= MAX_RESULT:
        return text
    shown = text[:MAX_RESULT]
    last = first + shown.count("\n")
    return f"{shown}\n[cut in line {last} of {first + len(lines) - 1}]"
