"""The mirror's half inside the container. It runs in /work, on any Python from 3.9, with nothing of ours to import."""

from __future__ import annotations

import json
import os
import re
import stat
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

FOLDER, LINK = "folder", "-> "
MARK = "/dev/shm/.trivet-mirror"


def arrange(new: dict[str, str], gone: list[str]) -> None:
    """Finish an update whose files have been written already."""
    for path in gone:
        if is_there(path):
            remove(path)
    for path, stamp in sorted(new.items()):
        if stamp == FOLDER:
            Path(path).mkdir(parents=True, exist_ok=True)
        elif stamp.startswith(LINK):
            Path(path).unlink(missing_ok=True)
            Path(path).symlink_to(stamp.removeprefix(LINK))
        else:
            Path(path).chmod(int(stamp.split()[0], 8))


def changes(held: dict[str, str], clutter: str) -> dict[str, tuple[str | None, str]]:
    """The stamp and content of all that differs from `held`. What is merely unreadable has not been deleted."""
    found: dict[str, tuple[str | None, str]] = {path: (None, "") for path in held if not is_there(path)}
    for path in walk("", re.compile(clutter, re.IGNORECASE)):
        with suppress(OSError):
            stamp, content = describe(path)
            if stamp != held.get(path):
                found[path] = stamp, b64encode(content).decode()
    return found


def walk(folder: str, clutter: re.Pattern[str]) -> Iterator[str]:
    with suppress(OSError):
        for entry in list(os.scandir(folder or ".")):
            path = folder + entry.name
            if clutter.fullmatch(entry.name):
                continue
            if entry.is_symlink() or entry.is_file():
                yield path
            elif entry.is_dir() and not os.path.lexists(f"{path}/pyvenv.cfg"):
                yield f"{path}/"
                yield from walk(f"{path}/", clutter)


def describe(path: str) -> tuple[str, bytes]:
    if path.endswith("/"):
        return FOLDER, b""
    if Path(path).is_symlink():
        return f"{LINK}{Path(path).readlink()}", b""
    content = Path(path).read_bytes()
    return f"{stat.S_IMODE(Path(path).stat().st_mode):o} {sha256(content).hexdigest()}", content


def is_there(path: str) -> bool:
    """Whether there is still a folder at a folder's path, or something else at any other, with no link on the way."""
    *folders, name = path.split("/")
    try:
        if not all(stat.S_ISDIR(Path(*folders[: depth + 1]).lstat().st_mode) for depth in range(len(folders))):
            return False
        return not name or not stat.S_ISDIR(Path(path).lstat().st_mode)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def remove(path: str) -> None:
    if path.endswith("/"):
        import shutil  # slow to load, and seldom needed

        shutil.rmtree(path)
    else:
        Path(path).unlink()


if __name__ == "__main__":
    task, mark = sys.argv[1:]
    if Path(MARK).read_text() != mark:
        sys.exit("/work is not the copy that was made")
    json.dump(globals()[task](**json.load(sys.stdin)), sys.stdout)
