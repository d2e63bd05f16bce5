"""A cache on disk that several processes can share: every entry appears whole or not at all."""

import hashlib
import math
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from sandbox.cache import cache_folder

T = TypeVar("T")

DAY = 24 * 3600


def cache_root() -> Path:
    """The folder's name is the version of every format in it."""
    return cache_folder() / "imports-v1"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """A path to write to, which becomes `target` if all goes well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class Shelf(Generic[T]):
    """Values of one type, by key. A damaged entry is a miss, and a cache that cannot be written is only slower."""

    def __init__(self, folder: Path, kind: type[T]) -> None:
        self._folder = folder
        self._adapter = TypeAdapter(kind)

    def get(self, key: object, max_age: float = math.inf) -> T | None:
        path = self._folder / f"{digest(key)}.json"
        with suppress(OSError, ValidationError):
            if time.time() - path.stat().st_mtime <= max_age:
                return self._adapter.validate_json(path.read_bytes())
        return None

    def put(self, key: object, value: T) -> None:
        with suppress(OSError), drafting(self._folder / f"{digest(key)}.json") as draft:
            draft.write_bytes(self._adapter.dump_json(value))
