"""What a wheel or a source archive holds, read without running any of it."""

import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

_MODULE = re.compile(r"(?:[^/]+\.data/(?:pure|plat)lib/)?((?:\w+/)*\w+)(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))")

UNREADABLE = (zipfile.BadZipFile, tarfile.TarError, EOFError)


def module_of(path: str) -> str | None:
    """The import path of an installed file, if it is a module."""
    match = _MODULE.fullmatch(path)
    module = match[1].replace("/", ".").removesuffix(".__init__") if match else None
    return None if module == "__init__" else module


def provided(paths: Iterable[str]) -> frozenset[str]:
    """The import paths that these files give. A folder that only leads to other folders is a bare namespace."""
    modules: set[str] = set()
    for path in paths:
        if module := module_of(path):
            modules.add(module)
            if not path.endswith("__init__.py") and "." in module:
                modules.add(module.rpartition(".")[0])
    return frozenset(modules)


def wheel_paths(wheel: Path | IO[bytes]) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        return _substantial({entry.filename: entry.file_size for entry in archive.infolist()})


def sdist_paths(sdist: Path) -> list[str]:
    """Where a source archive's files would be installed, if it is laid out as nearly all are."""
    if zipfile.is_zipfile(sdist):
        paths = wheel_paths(sdist)
    else:
        with tarfile.open(sdist) as archive:
            paths = _substantial({member.name: member.size for member in archive if member.isfile()})
    return [re.sub(r"^[^/]+/((src|lib)/)?", "", path) for path in paths if not path.endswith("/setup.py")]


def sdist_file(sdist: Path, name: str) -> bytes:
    """A file at the top of a source archive; empty if there is none."""
    if zipfile.is_zipfile(sdist):
        with zipfile.ZipFile(sdist) as zipped:
            return next((zipped.read(path) for path in zipped.namelist() if path.partition("/")[2] == name), b"")
    with tarfile.open(sdist) as archive:
        members = (member for member in archive if member.isfile() and member.name.partition("/")[2] == name)
        return next((file.read() for file in map(archive.extractfile, members) if file), b"")


def _substantial(sizes: dict[str, int]) -> list[str]:
    """Leave out empty files, unless there is code beside or below them: an empty package provides nothing."""
    filled = {path for path, size in sizes.items() if size and path.endswith((".py", ".so", ".pyd"))}
    folders = {path[: slash.end()] for path in filled for slash in re.finditer("/", path)}
    return [path for path in sizes if path in filled or path.removesuffix("__init__.py") in folders]


class RemoteFile(io.RawIOBase):
    """A file of which only the end is fetched, and more of it as a reader seeks back. A zip's directory is there."""

    def __init__(self, tail: Callable[[int], tuple[bytes, int]]) -> None:
        """`tail(n)` gives at least the last `n` bytes, and the size of the whole."""
        self._fetch = tail
        self._tail, self._size = tail(2**17)
        self._position = 0

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        remaining = self._size - self._position
        if remaining > len(self._tail):
            self._tail, _ = self._fetch(remaining)
        start = len(self._tail) - remaining
        chunk = self._tail[start : start + len(buffer)]
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)
