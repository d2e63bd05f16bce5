"""The user's project, as far as a model and a container may see it."""

from collections.abc import Callable
from contextlib import suppress
from os.path import expanduser
from pathlib import Path

from dulwich.config import StackedConfig
from dulwich.errors import NotGitRepository
from dulwich.ignore import IgnoreFilter, IgnoreFilterManager, default_user_ignore_filter_path
from dulwich.repo import Repo

from pipeline.errors import BadInput
from pipeline.outfit import own_files
from pipeline.settings import Settings
from roles.core.permissions import Permissions
from roles.core.tool import Effect
from sandbox.workspace import Files, Workspace


def read_project(folder: Path, settings: Settings) -> Files:
    """Without secrets, what git would ignore, and what the user's rules forbid reading."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Pass the folder that holds the project.")
    is_ignored, permissions = _ignoring(folder.resolve()), Permissions(deny=settings.deny)

    def is_withheld(path: str) -> bool:
        return is_ignored(path) or bool(permissions.denying_path(Effect.READ, path))

    files = Workspace(folder, own_files(), withheld=is_withheld).snapshot()
    if not any(path.endswith(".py") for path in files):
        raise BadInput(f"{folder} holds no Python file that is not ignored. To start a project, use `trivet run`.")
    return files


def _ignoring(root: Path) -> Callable[[str], bool]:
    with suppress(NotGitRepository), Repo.discover(root) as repository:
        rules, prefix = IgnoreFilterManager.from_repo(repository), root.relative_to(Path(repository.path).resolve())
        # A project in a folder that its repository ignores, such as scratch/, is no part of that repository.
        if not prefix.parts or not rules.is_ignored(f"{prefix.as_posix()}/"):
            return lambda path: bool(rules.is_ignored((prefix / path).as_posix()))
    users = Path(expanduser(default_user_ignore_filter_path(StackedConfig.default())))
    rules = IgnoreFilterManager(str(root), [IgnoreFilter.from_path(users)] if users.is_file() else [], ignorecase=False)
    return lambda path: bool(rules.is_ignored(path))
