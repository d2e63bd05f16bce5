"""A folder on the host that tools may touch, and nothing beyond it."""

import os
import re
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import Self

Files = Mapping[str, bytes]
"""A project in memory: contents by relative POSIX path."""
NO_FILES: Files = MappingProxyType({})

Withheld = Callable[[str], bool]
NOTHING: Withheld = frozenset[str]().__contains__

MAX_FILES = 20_000
MAX_BYTES = 256 * 2**20

CLUTTER = r"\.(git|hg|tox|nox|[^/]*_cache|hypothesis|DS_Store)|__pycache__|node_modules"
"""Matches the names of what tools make for themselves."""

_VERSION_CONTROL = r"\.git|\.hg"
_SECRETS = r"""
    (?!\.env\.(example|sample|template|dist)$) \.env(\.[^/]*)? | (?!(example|sample)\.) [^/]+\.env | \.envrc
  | [._]netrc | \.(pypirc|npmrc|git-credentials|pgpass|my\.cnf|htpasswd|vault-token|s3cfg|boto|[a-z]+_history)
  | \.(ssh|aws|azure|gnupg|kube|password-store|docker/config\.json|config/(gh|gcloud)|cache/huggingface/token)
  | id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]*)? | (?!cacert\.) [^/]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx)
  | \.?(credentials|secrets?)\.(json|toml|ya?ml|ini) | [^/]*(client_secret|service.?account)[^/]*\.json
  | [^/]+\.(tfvars|tfstate(\.backup)?)
"""


class WorkspaceError(Exception):
    """A path that is out of bounds, or a folder past the limits."""


def is_secret(path: str) -> bool:
    return _has_part(path, _SECRETS)


def is_clutter(path: str) -> bool:
    """Whether a tool made this file, rather than an author."""
    return _has_part(path, CLUTTER)


def differing(files: Files, others: Files) -> Files:
    """Those of `files` that `others` lacks, or holds with another content."""
    return {path: content for path, content in files.items() if others.get(path) != content}


def _has_part(path: str, names: str) -> bool:
    return bool(re.search(f"(^|/)({names})(/|$)", path, re.IGNORECASE | re.VERBOSE))


@dataclass(frozen=True)
class Version:
    """A file as it is at one moment."""

    content: bytes
    mode: int

    @classmethod
    def of(cls, file: Path) -> Self:
        return cls(file.read_bytes(), stat.S_IMODE(file.stat().st_mode))

    @property
    def stamp(self) -> str:
        return f"{self.mode:o} {sha256(self.content).hexdigest()}"


def stamp_of(version: Version | None) -> str | None:
    return version.stamp if version else None


@dataclass(frozen=True)
class Change:
    """None stands for no file."""

    path: str
    before: Version | None
    after: Version | None
    new_folders: int = 0  # how many of the path's folders were made for it


class Workspace:
    def __init__(
        self,
        root: Path,
        hidden: Iterable[Path] = (),
        *,
        with_fixtures: bool = False,
        withheld: Withheld = NOTHING,
    ) -> None:
        """Those of the `hidden` files and folders that lie inside `root` are out of reach, as is what is `withheld`.

        `with_fixtures` takes a key file among the tests for test data. It is for files that no model will see.
        """
        self._with_fixtures, self.withholds = with_fixtures, withheld
        self.root = root.resolve()
        self.watchers: list[Callable[[Change], None]] = []  # hear of each change made through this object
        top = _folded(self.root)
        self._hidden = tuple(each for each in (_folded(path.resolve()) for path in hidden) if each.startswith(top))

    def locate(self, path: str) -> str:
        """The real, relative form of `path`. Every access goes through here."""
        try:
            real = (self.root / path).resolve()
        except (OSError, RuntimeError, ValueError) as error:
            raise WorkspaceError(f"{path!r} is not a usable path: {error}") from error
        if not real.is_relative_to(self.root):
            raise WorkspaceError(f"{path} is outside the workspace. Use a path relative to the project's root.")
        relative = real.relative_to(self.root).as_posix()
        is_fixture = self._with_fixtures and _has_part(relative, "tests?|testing")
        if not is_fixture and (is_secret(relative) or is_secret(PurePosixPath(path).name)):
            raise WorkspaceError(f"{path} may hold secrets and is off limits.")
        if _has_part(relative, _VERSION_CONTROL):  # its hooks and settings start programs on the host, and hold tokens
            raise WorkspaceError(f"{path} belongs to version control and is off limits.")
        if _folded(real).startswith(self._hidden):
            raise WorkspaceError(f"{path} is among Trivet's own files and is off limits.")
        if self.withholds(relative):
            raise WorkspaceError(f"{path} is off limits.")
        return relative

    def is_authored(self, path: str) -> bool:
        """Whether `path` is clear of caches and virtual environments."""
        folders = PurePosixPath(path).parents[:-1]
        return not is_clutter(path) and not any(_is_environment(self.root / folder) for folder in folders)

    def exists(self, path: str) -> bool:
        return (self.root / self.locate(path)).is_file()

    def read(self, path: str) -> bytes:
        return self._readable(path).read_bytes()

    def version(self, path: str) -> Version | None:
        return Version.of(self._readable(path)) if self.exists(path) else None

    def _readable(self, path: str) -> Path:
        target = self.root / self.locate(path)
        status = target.stat()
        if not stat.S_ISREG(status.st_mode):  # a pipe would never end
            raise WorkspaceError(f"{path} is not a regular file.")
        if status.st_size > MAX_BYTES:
            raise WorkspaceError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB.")
        return target

    def holds(self, path: str, stamp: str | None) -> bool:
        """Whether `path` is still that version of a file, with no link on the way to it."""
        return self.locate(path) == path and stamp_of(self.version(path)) == stamp

    def write(self, path: str, content: bytes, mode: int | None = None) -> None:
        """Replace a file whole or not at all. It keeps its mode unless one is given."""
        path = self.locate(path)
        target = self.root / path
        if target.exists() and not target.is_file():
            raise WorkspaceError(f"{path} is {'a folder' if target.is_dir() else 'not a regular file'}.")
        before = self.version(path)
        mode = before.mode if before and mode is None else mode
        new_folders = sum(not folder.exists() for folder in target.parents)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            draft.touch(0o666 if mode is None else 0o600)  # a private file's draft is private too
            draft.write_bytes(content)
            if mode is not None:
                draft.chmod(mode)
            after = Version(content, stat.S_IMODE(draft.stat().st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        self._announce(Change(path, before, after, new_folders))

    def delete(self, path: str) -> None:
        """Of a link, only the link goes."""
        real, before = self.locate(path), self.version(path)
        is_link = (self.root / path).is_symlink()
        (self.root / path).unlink()
        if not is_link:
            self._announce(Change(real, before, None))

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError, WorkspaceError):
            if self.locate(folder) == folder:
                (self.root / folder).rmdir()

    def entries(self) -> Iterator[tuple[str, str]]:
        """Each authored file, folder and link that is within reach, with its real path."""
        for parent, folders, names in os.walk(self.root):
            here, reached = Path(parent), set()
            for name in (*sorted(names), *sorted(f for f in folders if not _is_environment(here / f))):
                if not is_clutter(name):
                    with suppress(WorkspaceError):
                        path = (here / name).relative_to(self.root).as_posix()
                        yield path, self.locate(path)
                        reached.add(name)
            folders[:] = sorted(reached.intersection(folders))

    def paths(self) -> Iterator[str]:
        """Every authored file: no secrets, caches, virtual environments, or links that lead outside."""
        return (path for path, real in self.entries() if (self.root / real).is_file())

    def within_limits(self, paths: Iterable[str]) -> list[str]:
        found: list[str] = []
        size = 0
        for path in paths:
            found.append(path)
            size += (self.root / path).stat().st_size
            if len(found) > MAX_FILES or size > MAX_BYTES:
                raise WorkspaceError(f"{self.root} is past the limit of {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB.")
        return found

    def snapshot(self) -> dict[str, bytes]:
        return {path: (self.root / path).read_bytes() for path in self.within_limits(self.paths())}

    def restore(self, files: Files) -> None:
        """Make the workspace hold exactly `files`."""
        current = self.snapshot()
        for path in current.keys() - files.keys():
            self.delete(path)
            for folder in PurePosixPath(path).parents[:-1]:  # a file may have to take its place
                self.remove_if_empty(str(folder))
        for path, content in files.items():
            if current.get(path) != content:
                self.write(path, content)

    def _announce(self, change: Change) -> None:
        if change.before != change.after:
            for watcher in self.watchers:
                watcher(change)


def _is_environment(folder: Path) -> bool:
    # Unlike `Path.exists`, this survives a folder that it may not enter.
    return os.path.lexists(folder / "pyvenv.cfg")


def _folded(path: Path) -> str:
    """For comparing by prefix. On macOS and Windows, letter case does not tell paths apart."""
    return path.as_posix().casefold().rstrip("/") + "/"
