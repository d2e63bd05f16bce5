"""A folder on the host that tools may touch, and nothing beyond it."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

Files = Mapping[str, bytes]
"""A project in memory: contents by relative POSIX path."""

MAX_FILES = 20_000
MAX_BYTES = 256 * 2**20

_SECRETS = (".env", ".env.*", ".netrc", ".pypirc", ".npmrc", ".git-credentials", ".ssh", ".aws", "id_rsa", "id_ed25519")
_TEMPLATES = (".env.example", ".env.sample", ".env.template")
_CLUTTER = (".git", ".hg", ".tox", ".nox", ".*_cache", ".hypothesis", "__pycache__", "node_modules", ".DS_Store")


class WorkspaceError(Exception):
    """A path that is out of bounds, or a folder past the limits."""


def is_secret(path: str) -> bool:
    return any(_matches(part.lower(), _SECRETS) and part not in _TEMPLATES for part in PurePosixPath(path).parts)


def is_clutter(path: str) -> bool:
    """Whether a tool made this file, rather than an author."""
    return any(_matches(part, _CLUTTER) for part in PurePosixPath(path).parts)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def locate(self, path: str) -> str:
        """The real, relative form of `path`. Every access goes through here."""
        try:
            real = (self.root / path).resolve()
        except (OSError, RuntimeError, ValueError) as error:
            raise WorkspaceError(f"{path!r} is not a usable path: {error}") from error
        if not real.is_relative_to(self.root):
            raise WorkspaceError(f"{path} is outside the workspace. Use a path relative to the project's root.")
        relative = real.relative_to(self.root).as_posix()
        if is_secret(relative):
            raise WorkspaceError(f"{path} may hold secrets and is off limits.")
        return relative

    def exists(self, path: str) -> bool:
        return (self.root / self.locate(path)).is_file()

    def read(self, path: str) -> bytes:
        return (self.root / self.locate(path)).read_bytes()

    def write(self, path: str, content: bytes) -> None:
        """Replace a file whole or not at all."""
        target = self.root / self.locate(path)
        if target.is_dir():
            raise WorkspaceError(f"{path} is a folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self, path: str) -> None:
        (self.root / self.locate(path)).unlink()

    def paths(self) -> Iterator[str]:
        """Every authored file: no secrets, caches, virtual environments, or links that lead outside."""
        for parent, folders, names in os.walk(self.root):
            here = Path(parent)
            folders[:] = sorted(f for f in folders if not is_clutter(f) and not (here / f / "pyvenv.cfg").exists())
            for name in sorted(names):
                path = (here / name).relative_to(self.root).as_posix()
                try:
                    if not is_clutter(name) and not is_secret(path) and self.exists(path):
                        yield path
                except WorkspaceError:
                    continue

    def snapshot(self) -> dict[str, bytes]:
        paths: list[str] = []
        size = 0
        for path in self.paths():
            paths.append(path)
            size += (self.root / path).stat().st_size
            if len(paths) > MAX_FILES or size > MAX_BYTES:
                raise WorkspaceError(f"{self.root} is past the limit of {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB.")
        return {path: (self.root / path).read_bytes() for path in paths}

    def restore(self, files: Files) -> None:
        """Make the workspace hold exactly `files`."""
        current = self.snapshot()
        for path in current.keys() - files.keys():
            self.delete(path)
        for path, content in files.items():
            if current.get(path) != content:
                self.write(path, content)
