"""Text from a folder that may have come from anyone."""

from sandbox.workspace import Workspace, WorkspaceError


def read(folder: Workspace, path: str, limit: int) -> str:
    """The first `limit` characters. Raises WorkspaceError for a link out, a secret, or anything but a readable file."""
    try:
        if not folder.exists(path):
            raise WorkspaceError(f"There is no file {path}.")
        with (folder.root / folder.locate(path)).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(limit)
    except OSError as error:
        raise WorkspaceError(f"Cannot read {path}: {error.strerror}.") from error
