"""A batch's state: one JSON object a line, after a header with the format's version. A job's last line holds."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import BaseModel

from pipeline.batch.orders import Order
from pipeline.batch.work import Status
from pipeline.delivery import check_target
from pipeline.errors import BadInput
from roles.core.model import Usage

FORMAT = 1
FILE, LOCK = "batch.jsonl", ".lock"


class Result(BaseModel, frozen=True):
    id: str
    model: str
    fingerprint: str
    status: Status = "waiting"
    solved: bool | None = None
    score: float | None = None
    iterations: int = 0
    usage: Usage = Usage()
    seconds: float = 0.0
    run_id: str | None = None
    project: str | None = None  # relative to the batch's folder
    reason: str = ""

    @property
    def is_over(self) -> bool:
        """Otherwise, going on with the batch takes it up again."""
        return self.status in ("pass", "fail")

    @property
    def is_false_pass(self) -> bool:
        return self.status == "pass" and self.solved is False


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / FILE
        self._results = {(result.id, result.model): result for result in self._read()}

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator[Self]:
        """In a new or empty folder, or that of an earlier batch. One process at a time."""
        if not (folder / FILE).is_file():
            check_target(folder)
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / FILE).open("xb") as file:
                file.write(json.dumps({"trivet_batch": FORMAT}).encode() + b"\n")
        _check_header(folder / FILE)
        try:
            lock = FileLock(folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise BadInput(f"Another batch is running in {folder}.") from None
        with lock:
            yield cls(folder)

    def unfinished(self, orders: Sequence[Order]) -> list[Order]:
        """Refuses to pass off the result of an old job for that of a changed one."""
        for order in orders:
            if self.result_of(order).fingerprint != order.fingerprint:
                raise BadInput(
                    f"Job {order.problem.id} began in {self.folder} with another description, other tests or other "
                    "settings. Put them back, give it a new id, or pass another --output-dir."
                )
        return [order for order in orders if not self.result_of(order).is_over]

    def result_of(self, order: Order) -> Result:
        known = self._results.get(order.key)
        return known or Result(id=order.problem.id, model=order.model, fingerprint=order.fingerprint)

    def record(self, result: Result) -> None:
        with self._path.open("ab") as file:
            file.write(json.dumps(result.model_dump()).encode() + b"\n")
        self._results[result.id, result.model] = result

    def _read(self) -> list[Result]:
        content = self._path.read_bytes()
        *lines, torn = content.split(b"\n")
        try:
            results = [Result.model_validate(json.loads(line)) for line in lines[1:]]
        except ValueError:
            raise BadInput(f"{self._path} is damaged. Pass another --output-dir.") from None
        os.truncate(self._path, len(content) - len(torn))  # what a crash cut short
        return results


def _check_header(path: Path) -> None:
    try:
        with path.open("rb") as file:
            is_newer = json.loads(file.readline())["trivet_batch"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise BadInput(f"{path} is not the state of a batch. Give --output-dir a new or empty folder.") from None
    if is_newer:
        raise BadInput(f"{path} was written by a newer Trivet. Upgrade to go on with it.")
