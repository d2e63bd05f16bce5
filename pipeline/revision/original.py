"""The user's project, as far as a model and a container may see it."""

from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BytesIO
from os.path import expanduser
from pathlib import Path

from dulwich.config import StackedConfig
from dulwich.errors import NotGitRepository
from dulwich.ignore import IgnoreFilter, default_user_ignore_filter_path, read_ignore_patterns
from dulwich.repo import Repo

from pipeline.errors import BadInput
from pipeline.outfit import own_files
from pipeline.settings import Settings
from roles.core.permissions import Permissions
from roles.core.tool import Effect
from sandbox.workspace import Files, Workspace
from validation.gate.installation import version_file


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
    return {**files, **version_file(files)}  # or the roles could not import the project


def _ignoring(root: Path) -> Callable[[str], bool]:
    with suppress(NotGitRepository), Repo.discover(root) as repository:
        top, own = Path(repository.path).resolve(), Path(repository.commondir(), "info", "exclude")
        # A project in a folder that its repository ignores, such as scratch/, is no part of that repository.
        if not (rules := _Rules(top, own, _users_file(repository.get_config_stack()))).ignore(root):
            return lambda path: rules.ignore(root / path)
    rules = _Rules(root, _users_file(StackedConfig.default()))
    return lambda path: rules.ignore(root / path)


def _users_file(config: StackedConfig) -> Path:
    return Path(expanduser(default_user_ignore_filter_path(config)))


class _Rules:
    """Not dulwich's own manager, which loses the first rule of a file that has a byte-order mark."""

    def __init__(self, top: Path, *general: Path) -> None:
        self._top, self._general = top, general
        self._filter = cache(_read_filter)
        self.ignore: Callable[[Path], bool] = cache(self._ignore)

    def _ignore(self, path: Path) -> bool:
        """Nothing can be taken back out of an ignored folder. Otherwise the nearest file with a match decides."""
        if path == self._top:
            return False
        nested = ((folder, folder / ".gitignore") for folder in path.parents if folder.is_relative_to(self._top))
        verdicts = (
            self._filter(file).is_ignored(path.relative_to(folder).as_posix() + "/" * path.is_dir())
            for folder, file in (*nested, *((self._top, file) for file in self._general))
        )
        return self.ignore(path.parent) or next((verdict for verdict in verdicts if verdict is not None), False)


def _read_filter(file: Path) -> IgnoreFilter:
    content = file.read_bytes().removeprefix(BOM_UTF8) if file.is_file() else b""
    return IgnoreFilter(read_ignore_patterns(BytesIO(content)))
