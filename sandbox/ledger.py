"""Which cached images this user's Trivet made, when each was last used, and by which open connections.

Neither a name nor a label proves that an image is ours: anyone can choose the one, and a derived image inherits the
other. So only an image whose id is written here is ever removed.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from sandbox.workspace import Workspace


@dataclass(frozen=True)
class Made:
    tag: str
    id: str
    on: str | None  # the id of the image that it was built on
    size: int  # bytes, beyond that image's
    is_named: bool  # whether a delivered project's README may name it


class Ledger:
    def __init__(self, folder: Path, connection: str) -> None:
        self._images, self._uses, self._connection = folder / "images", folder / "uses", connection

    def add(self, image: Made) -> None:
        Workspace(self._images).write(self._path(image.tag).name, json.dumps(asdict(image)).encode())

    def use(self, tag: str) -> None:
        """It counts as in use until this connection is released."""
        if (path := self._path(tag)).is_file():
            path.touch()
            self._uses.mkdir(exist_ok=True)
            with (self._uses / self._connection).open("a", encoding="utf-8") as file:
                file.write(f"{tag}\n")

    def release(self, connection: str) -> None:
        (self._uses / connection).unlink(missing_ok=True)

    def forget(self, tag: str) -> None:
        self._path(tag).unlink(missing_ok=True)

    def images(self) -> Iterator[tuple[Made, float]]:
        """Each with the time of its last use."""
        for path in self._images.glob("*.json"):
            with suppress(OSError, ValueError, TypeError):
                yield Made(**json.loads(path.read_bytes())), path.stat().st_mtime

    def in_use(self) -> set[str]:
        tags: set[str] = set()
        for path in self._uses.glob("*"):
            with suppress(FileNotFoundError):
                tags.update(path.read_text(encoding="utf-8").split())
        return tags

    def _path(self, tag: str) -> Path:
        return self._images / f"{quote(tag, safe='')}.json"
