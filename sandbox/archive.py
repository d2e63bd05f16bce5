"""Files as the tar archives that the engine takes."""

import io
import tarfile
from collections.abc import Mapping
from pathlib import PurePath, PurePosixPath

from sandbox.workspace import Files, WorkspaceError


def is_plain(path: str) -> bool:
    """Whether `path` stays below whatever folder it is joined to, in a container and on this system."""
    native = PurePath(path)
    return not native.anchor and list(native.parts) == path.split("/") and ".." not in native.parts and "\0" not in path


def require_plain(files: Files) -> None:
    for path in files:
        if not is_plain(path):
            raise WorkspaceError(f"{path!r} is not a plain relative path, such as pkg/main.py.")


def pack(files: Files, salts: Mapping[str, str] = {}) -> bytes:
    """An archive that depends on nothing but its arguments, so that equal files hit the engine's layer cache.

    A salt makes a file miss that cache. It goes in the link name, which is hashed but means nothing for a regular file.
    """
    require_plain(files)
    folders = {str(parent) for path in files for parent in PurePosixPath(path).parents} - {"."}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", encoding="utf-8") as archive:
        for path in sorted(folders | files.keys()):
            entry = tarfile.TarInfo(path)
            if path in folders:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
            else:
                entry.size, entry.linkname = len(files[path]), salts.get(path, "")
                archive.addfile(entry, io.BytesIO(files[path]))
    return buffer.getvalue()
