"""The user's project, as far as a model and a container may see it."""

from pathlib import Path

from pipeline.errors import BadInput
from pipeline.outfit import own_files
from pipeline.revision.ignored import ignoring
from pipeline.settings import Settings
from roles.core.permissions import Permissions
from roles.core.tool import Effect
from sandbox.workspace import Files, Workspace
from validation.gate.installation import version_file


def read_project(folder: Path, settings: Settings) -> Files:
    """Without secrets, what git would ignore, and what the user's rules forbid reading."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Pass the folder that holds the project.")
    is_ignored, permissions = ignoring(folder), Permissions(deny=settings.deny)

    def is_withheld(path: str) -> bool:
        return is_ignored(path) or bool(permissions.denying_path(Effect.READ, path))

    files = Workspace(folder, own_files(), withheld=is_withheld).snapshot()
    if not any(path.endswith(".py") for path in files):
        raise BadInput(f"{folder} holds no Python file that is not ignored. To start a project, use `trivet run`.")
    return {**files, **version_file(files)}  # or the roles could not import the project
