"""Old entries of the cache folder, which may also hold things that are not ours."""

import secrets
from collections.abc import Iterator
from pathlib import Path

from pipeline.cleaning.files import Item, remove, statuses
from sandbox.cache import cache_folder

_KEY, _LONG_KEY = "[0-9a-f]" * 16, "[0-9a-f]" * 32
_INDEX, _DRAFT = f"imports-v1/{_LONG_KEY}", f".{_KEY}.draft"
_ENTRIES = (
    f"{_INDEX}/*/{_LONG_KEY}.json",  # what the index said, and locks
    f"{_INDEX}/*/{_LONG_KEY}",  # a download, or a wheel that was built
    f"{_INDEX}/uv",
    f"models-v1/{_KEY}",
    f"facts-v1/{_KEY}",
    # Left by a process that was killed.
    "models-v1/tmp????????/model",
    *(f"{folder}/{_DRAFT}" for folder in (_INDEX, f"{_INDEX}/*", "models-v1")),
)


def clean_caches(before: float, *, dry_run: bool) -> Iterator[Item]:
    """The entries that were neither written nor read since `before`. Nothing may be using the cache meanwhile."""
    root = cache_folder()
    for path in sorted({path for pattern in _ENTRIES for path in root.glob(pattern) if not path.is_symlink()}):
        files = list(statuses(path))
        if max((max(each.st_atime, each.st_mtime) for each in files), default=0) < before:
            if not dry_run:
                _discard(path)
            yield Item(path.relative_to(root).as_posix(), sum(each.st_size for each in files))


def _discard(path: Path) -> None:
    """By way of another name, or half a model could be taken for a whole one."""
    if path.is_dir() and path.name != "model":
        path = path.rename(path.with_name(f".{secrets.token_hex(8)}.draft"))
    remove(path)
