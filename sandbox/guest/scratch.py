"""The supervisor's file operations. Commands own these folders, and may have left anything in them."""

from __future__ import annotations

import ctypes
import os
import stat
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path


def write(root: str, files: dict[str, str]) -> None:
    Path(root).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = Path(root, name)
        for parent in list(reversed(Path(name).parents))[1:]:
            folder = root / parent
            if not is_folder(folder):
                remove(folder)
                folder.mkdir()
            folder.chmod(0o755)
        remove(path)
        with path.open("xb") as file:
            file.write(b64decode(content))


def measure(root: str) -> dict[str, int]:
    """The size of each regular file."""
    sizes = {}
    for parent, _, names in os.walk(root):
        for name in names:
            with suppress(OSError):
                path = Path(parent, name)
                status = path.lstat()
                if stat.S_ISREG(status.st_mode):
                    sizes[str(path.relative_to(root))] = status.st_size
    return sizes


def read(root: str, sizes: dict[str, int]) -> dict[str, str]:
    files = {}
    # A running command may have swapped a file for a link or a pipe.
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    for name, size in sizes.items():
        with suppress(OSError), os.fdopen(os.open(Path(root, name), flags), "rb") as file:
            files[name] = b64encode(file.read(size) or b"").decode()
    return files


def empty(folders: list[str]) -> None:
    """Empty `folders`, and the kernel's own places to leave things."""
    for folder in filter(is_folder, map(Path, [*folders, "/dev/shm", "/dev/mqueue"])):
        for path in list(folder.iterdir()):
            remove(path)
    libc = ctypes.CDLL(None)
    for kind, control in (("shm", libc.shmctl), ("msg", libc.msgctl), ("sem", libc.semctl)):
        with suppress(OSError):
            for row in Path("/proc/sysvipc", kind).read_text().splitlines()[1:]:
                control(int(row.split()[1]), 0, 0, 0)  # IPC_RMID is 0.


def remove(path: Path) -> None:
    """Remove anything, whatever its permissions. Inner folders are moved up first, so depth is no obstacle."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    folders = [path]
    for folder in folders:
        for entry in list(folder.iterdir()):
            if is_folder(entry):
                entry.chmod(0o700)
                folders.append(entry.rename(path / os.urandom(8).hex()))
            else:
                entry.unlink()
    for folder in reversed(folders):
        folder.rmdir()


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
