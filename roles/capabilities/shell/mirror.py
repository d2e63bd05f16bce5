"""Keeps a container's /work in step with a workspace, by differences, so that running commands are not disturbed.

Both sides describe an entry by a stamp: a file's mode and hash, `-> target` for a link, or `folder`. A folder's path
ends with a slash. The container's answers are checked like any other input.
"""

import json
import posixpath
import secrets
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from roles.capabilities.shell.guest import FOLDER, LINK, MARK
from roles.core.permissions import Grants, Permissions
from roles.core.tool import Effect
from sandbox.archive import is_plain
from sandbox.container import Container
from sandbox.workspace import CLUTTER, MAX_FILES, Version, Workspace, WorkspaceError

Tree = Mapping[str, Version | str]
"""Each file's version, and the stamp of each link and folder."""

MAX_CHANGES = 64 * 2**20  # bytes that one command may change
NOT_YOURS = "Not yours to write, so not kept"
USERS = "Changed by the user meanwhile, so not kept"
LINKS = "Links cannot be changed, so not kept"
STAYS = "Not deleted, since the copy was not kept"
LOST = (
    f"No change to files was kept: they were past {MAX_FILES:,} files or {MAX_CHANGES >> 20} MiB, "
    "or could not be read. Put large output in /tmp."
)


@dataclass(frozen=True)
class Rights:
    """A command may do to files what the file tools may."""

    permissions: Permissions
    grants: Sequence[Grants]

    def may_read(self, path: str) -> bool:
        return not self.permissions.denying_path(Effect.READ, path)

    def may_write(self, path: str) -> bool:
        is_granted = all(each.may_write(path) for each in self.grants)
        return is_granted and self.may_read(path) and not self.permissions.denying_path(Effect.WRITE, path)


def survey(workspace: Workspace, rights: Rights) -> Tree:
    """All that may go into a container."""
    tree: dict[str, Version | str] = {}
    plain = []
    for path, real in workspace.entries():
        with suppress(OSError):
            slash = "/" if (workspace.root / real).is_dir() else ""
            if not all(rights.may_read(name + slash) for name in {path, real}):
                continue
            if real != path:
                tree[path] = LINK + posixpath.relpath(f"/{real}", posixpath.dirname(f"/{path}"))
            elif slash:
                tree[path + slash] = FOLDER
            elif (workspace.root / real).is_file():
                plain.append(path)
    for path in workspace.within_limits(plain):
        with suppress(PermissionError, FileNotFoundError):
            tree[path] = Version.of(workspace.root / path)
    return tree


class Mirror:
    def __init__(self, workspace: Workspace, box: Container) -> None:
        self.box = box
        self._workspace = workspace
        self._held: dict[str, str] = {}  # the stamps of what the container had when last seen
        self._mark = ""  # left in the container: without it, a reset would look like the deletion of every file

    async def push(self, tree: Tree) -> None:
        """Make /work hold `tree`, which also takes back every change that was not kept."""
        with suppress(WorkspaceError):
            if self._mark:
                return await self._send(tree)
        self._held, self._mark = {}, secrets.token_hex(8)
        await self.box.reset()
        await self.box.write({posixpath.basename(MARK): self._mark.encode()}, root=posixpath.dirname(MARK))
        return await self._send(tree)

    async def pull(self, may_write: Callable[[str], bool]) -> list[str]:
        """Write the container's changes to the workspace. Returns notes on those that were not kept."""
        try:
            answer = await self._ask("changes", held=self._held, clutter=CLUTTER)
            changes = {path: _entry(*pair) for path, pair in json.loads(answer).items() if is_plain(path.rstrip("/"))}
            if len(changes) > MAX_FILES:
                raise ValueError
        except (WorkspaceError, ValueError, TypeError, AttributeError):
            self._mark = ""
            return [LOST]
        refused = defaultdict(list)
        for path, reason in sorted(self._keep(changes, may_write).items()):
            refused[reason].append(path.encode(errors="replace").decode())
        for path, entry in changes.items():
            self._held.pop(path, None)
            self._held |= {path: _stamp(entry)} if entry else {}
        return [f"{reason}: {', '.join(paths[:10])}{', ...' * (len(paths) > 10)}" for reason, paths in refused.items()]

    async def _send(self, tree: Tree) -> None:
        stamps = {path: _stamp(entry) for path, entry in tree.items()}
        new = {path: stamp for path, stamp in stamps.items() if self._held.get(path) != stamp}
        try:
            if contents := {path: it.content for path in new if isinstance(it := tree[path], Version)}:
                await self.box.write(contents)
            await self._ask("arrange", new=new, gone=sorted(self._held.keys() - stamps.keys()))
        except WorkspaceError:
            self._mark = ""
            raise
        self._held = stamps

    async def _ask(self, task: str, **arguments: Any) -> str:
        script = files(__package__).joinpath("guest.py").read_text(encoding="utf-8")
        argv = ["python", "-I", "-S", "-X", "utf8", "-c", script, task, self._mark]
        result = await self.box.exec(argv, stdin=json.dumps(arguments).encode(), cap=MAX_CHANGES * 4 // 3)
        if result.status:
            raise WorkspaceError(f"The files could not be copied to the sandbox: {result.stderr[-200:].strip()}.")
        return result.stdout

    def _keep(self, changes: Mapping[str, Version | str | None], may_write: Callable[[str], bool]) -> dict[str, str]:
        """Returns the reason for each change that was not kept."""
        workspace = self._workspace
        folders = sorted((path for path in changes if path.endswith("/") and may_write(path)), reverse=True)
        edits = {path: entry for path, entry in changes.items() if not path.endswith("/")}
        refused = {path: reason for path, entry in edits.items() if (reason := self._obstacle(path, entry, may_write))}
        # Half of a move would lose the file.
        homeless = {_stamp(entry) for path in refused if (entry := edits[path])}
        refused = {path: STAYS for path in edits if not edits[path] and self._held.get(path) in homeless} | refused

        def attempt(path: str, action: Callable[..., None], *arguments: object) -> None:
            try:
                if path not in refused:
                    action(path, *arguments)
            except (WorkspaceError, OSError) as error:
                refused[path] = f"Not kept ({getattr(error, 'strerror', None) or error})"

        # Removals first, since a file may have become a folder, or a folder a file.
        for path in (path for path, entry in edits.items() if not entry):
            attempt(path, workspace.delete)
        for folder in (folder for folder in folders if not changes[folder]):
            workspace.remove_if_empty(folder[:-1])
        for path, entry in edits.items():
            if isinstance(entry, Version):
                attempt(path, self._write, entry)
        for folder in (folder for folder in folders if changes[folder] and workspace.is_authored(folder)):
            with suppress(WorkspaceError, OSError):
                if workspace.locate(folder) == folder[:-1]:
                    (workspace.root / folder).mkdir(parents=True, exist_ok=True)
        return refused

    def _obstacle(self, path: str, entry: Version | str | None, may_write: Callable[[str], bool]) -> str | None:
        held = self._held.get(path)
        try:
            if not may_write(path) or not self._workspace.is_authored(path):
                return NOT_YOURS
            if isinstance(entry, str) or (held or "").startswith(LINK) or self._workspace.locate(path) != path:
                return LINKS
            return None if self._workspace.holds(path, held) else USERS
        except (WorkspaceError, OSError):
            return NOT_YOURS

    def _write(self, path: str, version: Version) -> None:
        # A command cannot open a file to other users' writes, or make it set-id.
        before = self._workspace.version(path)
        self._workspace.write(path, version.content, version.mode & (0o755 | (before.mode & 0o777 if before else 0)))


def _entry(stamp: str | None, content: str) -> Version | str | None:
    if stamp is None or stamp == FOLDER or stamp.startswith(LINK):
        return stamp
    return Version(b64decode(content), int(stamp.partition(" ")[0], 8))


def _stamp(entry: Version | str) -> str:
    return entry if isinstance(entry, str) else entry.stamp
