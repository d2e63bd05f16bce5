"""The writable folders, put back between sessions so that no session sees what another left."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from .project import ROOT, SCRATCH


class Disk:
    def __init__(self) -> None:
        paths = [path for root in (ROOT, SCRATCH.parent) for path in _walk(root)]
        self._folders = [path for path in paths if path.is_dir()]
        self._files = {path: (path.read_bytes(), path.stat().st_mode) for path in paths if path.is_file()}
        self._known = set(paths)

    def intact(self, path: Path) -> bool:
        try:
            return path.is_file() and (path.read_bytes(), path.lstat().st_mode) == self._files[path]
        except OSError:
            return False

    def restore(self) -> None:
        for root in (ROOT, SCRATCH.parent):
            for path in reversed(list(_walk(root))):
                if path not in self._known or (path in self._files and not self.intact(path)):
                    _remove(path)
        for folder in self._folders:
            if not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        for path, (content, mode) in self._files.items():
            if not path.exists():
                path.write_bytes(content)
                path.chmod(mode)


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path != SCRATCH:
            yield path
            if path.is_dir() and not path.is_symlink():
                if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                    path.chmod(0o755)
                yield from _walk(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
