"""Records which lines of the project run. A copy is `sitecustomize` for the programs that tests start."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from types import FrameType
from typing import Any

ROOT = "/work/"
SPOOL = "TRIVET_LINES"
"""The variable that names the file to which those programs add their lines."""


class Tracer:
    def __init__(self) -> None:
        self.lines: set[tuple[str, int]] = set()
        self._paths: dict[str, str] = {}

    def start(self) -> None:
        threading.settrace(self._enter)
        sys.settrace(self._enter)

    def drain(self) -> list[str]:
        lines, self.lines = self.lines, set()
        return [f"{self._paths[filename]}:{line}" for filename, line in list(lines)]

    def spool(self, path: str) -> None:
        with open(path, "a") as file:  # noqa: PTH123
            file.writelines(f"{line}\n" for line in self.drain())

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        filename = frame.f_code.co_filename
        if filename not in self._paths:
            path = "" if filename.startswith("<") else os.path.abspath(filename)  # noqa: PTH100
            self._paths[filename] = path[len(ROOT) :] if path.startswith(ROOT) else ""
        return self._step if self._paths[filename] else None

    def _step(self, frame: FrameType, event: str, argument: object) -> Any:
        self.lines.add((frame.f_code.co_filename, frame.f_lineno))
        return self._step


if __name__ == "sitecustomize" and SPOOL in os.environ:
    tracer = Tracer()
    atexit.register(tracer.spool, os.environ[SPOOL])
    tracer.start()
