"""Loads pytest, waits for one order on a named pipe, and prints the answer as JSON."""

from __future__ import annotations

import ctypes
import gc
import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NoReturn

import pytest

from .checks import Checks
from .examination import Examination
from .project import ROOT, SCRATCH
from .records import Probe, Result, Test
from .session import spare_plugins
from .strength import Measurement
from .suites import Suite, absentees, preload, run_suites
from .supervisor import Supervisor

_PR_SET_DUMPABLE = 4
_DETAILED = 200


def warm_up() -> None:
    """A session over an empty folder loads all that pytest and its plugins would load in every fork."""
    spare_plugins()
    empty = SCRATCH / "empty"
    empty.mkdir()
    pytest.main(["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider", "--capture=no", str(empty)])
    gc.freeze()


def serve(order: dict[str, Any], waited: float) -> dict[str, Any]:
    # Only the sessions may import the project.
    os.environ["PYTHONPATH"] = os.pathsep.join([*order["roots"], str(SCRATCH / "site")])
    os.environ["PATH"] = os.pathsep.join([str(SCRATCH / "site" / "bin"), os.environ["PATH"]])
    for path in order["programs"]:
        (ROOT / path).chmod(0o755)
    supervisor = Supervisor(order["test_seconds"], order["seconds"] - waited)
    options = tuple(order["options"])
    if order["task"] == "measure":
        return Measurement(supervisor, options, set(order["counted"])).take(order["mutating"])
    suites = run_suites(supervisor, options, Probe())
    if order["task"] == "examine":
        checks = Checks(supervisor.project)
        for suite in reversed(suites):
            preload(suite.run.imports, supervisor.project)
            Examination(supervisor, suite, checks).conduct()
    faults = dict.fromkeys(fault for suite in suites for fault in suite.run.faults)
    return {"cases": list(cases(supervisor, suites)), "faults": [asdict(fault) for fault in faults]}


def cases(supervisor: Supervisor, suites: list[Suite]) -> Iterator[dict[str, Any]]:
    pairs: list[tuple[Test, Result]] = [
        (t, suite.run.results[k]) for suite in suites for k, t in suite.run.tests.items()
    ]
    detailed = 0
    for test, result in [*pairs, *absentees(supervisor.project, suites)]:
        detailed += bool(result.detail)
        detail = result.detail if detailed <= _DETAILED else ""
        yield {
            **{name: getattr(test, name) for name in ("id", "path", "function")},
            **{name: getattr(result, name) for name in ("outcome", "counted", "note", "blame", "headline")},
            "detail": detail or result.headline,
            "seconds": round(result.seconds, 4),
        }


def main() -> NoReturn:
    # The tests run as the same user. This keeps them out of this process's memory and pipes.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        warm_up()
        order = json.loads((SCRATCH / "order").read_bytes())
        (SCRATCH / "order").unlink()
        json.dump(serve(order, waited=time.time() - (SCRATCH / "site").stat().st_mtime), answer)
    os._exit(0)  # A library that was loaded may have left a thread running.
