"""What git would ignore in a folder, whether or not that is in a repository."""

from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BytesIO
from os.path import expanduser, normpath
from pathlib import Path

from dulwich.config import StackedConfig
from dulwich.errors import NotGitRepository
from dulwich.ignore import IgnoreFilter, default_user_ignore_filter_path, read_ignore_patterns
from dulwich.repo import Repo


def ignoring(folder: Path) -> Callable[[str], bool]:
    """For paths relative to `folder`, which need not exist."""
    root = folder.resolve()
    rules = _rules_for(root)
    return lambda path: rules.ignore(Path(normpath(root / path)), (root / path).is_dir())


def _rules_for(root: Path) -> "_Rules":
    with suppress(NotGitRepository), Repo.discover(root) as repository:
        top, own = Path(repository.path).resolve(), Path(repository.commondir(), "info", "exclude")
        # A project in a folder that its repository ignores, such as scratch/, is no part of that repository.
        if not (rules := _Rules(top, own, _users_file(repository.get_config_stack()))).ignore(root, True):
            return rules
    return _Rules(root, _users_file(StackedConfig.default()))


def _users_file(config: StackedConfig) -> Path:
    return Path(expanduser(default_user_ignore_filter_path(config)))


class _Rules:
    """Not dulwich's own manager, which loses the first rule of a file that has a byte-order mark."""

    def __init__(self, top: Path, *general: Path) -> None:
        self._top, self._general = top, general
        self._filter = cache(_read_filter)
        self.ignore: Callable[[Path, bool], bool] = cache(self._ignore)

    def _ignore(self, path: Path, is_folder: bool) -> bool:
        """Nothing can be taken back out of an ignored folder. Otherwise the nearest file with a match decides."""
        if self._top not in path.parents:
            return False
        nested = ((folder, folder / ".gitignore") for folder in path.parents if folder.is_relative_to(self._top))
        verdicts = (
            self._filter(file).is_ignored(path.relative_to(folder).as_posix() + "/" * is_folder)
            for folder, file in (*nested, *((self._top, file) for file in self._general))
        )
        return self.ignore(path.parent, True) or next((each for each in verdicts if each is not None), False)


def _read_filter(file: Path) -> IgnoreFilter:
    content = file.read_bytes().removeprefix(BOM_UTF8) if file.is_file() else b""
    return IgnoreFilter(read_ignore_patterns(BytesIO(content)))
