"""Files as the tar archives that the engine takes."""

import io
import tarfile
from pathlib import PurePosixPath

from sandbox.workspace import Files, WorkspaceError


def is_plain(path: str) -> bool:
    """Whether `path` stays below whatever folder it is joined to, on any system."""
    return all(part not in ("", ".", "..") for part in path.split("/")) and not {"\\", "\0"} & set(path)


def require_plain(files: Files) -> None:
    for path in files:
        if not is_plain(path):
            raise WorkspaceError(f"{path!r} is not a plain relative path, such as pkg/main.py.")


def pack(files: Files) -> bytes:
    """An archive that depends on nothing but `files`, so that equal files hit the engine's layer cache."""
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
                entry.size = len(files[path])
                archive.addfile(entry, io.BytesIO(files[path]))
    return buffer.getvalue()
