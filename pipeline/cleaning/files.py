"""What runs and caches have in common."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Item:
    name: str
    size: int  # bytes


def statuses(path: Path) -> Iterator[os.stat_result]:
    """Of a file, or of each file in a folder. Links are not followed."""
    found = (Path(parent, name) for parent, _, names in os.walk(path) for name in names) if path.is_dir() else [path]
    for file in found:
        with suppress(FileNotFoundError):
            yield file.lstat()


def remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
