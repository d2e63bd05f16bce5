"""Hands a project to the gate's other half, in the container, and reads the evidence that comes back."""

import asyncio
import json
import time
from importlib.resources import files as resources
from posixpath import normpath
from typing import Any

from sandbox import guest
from sandbox.container import Command, Container
from sandbox.errors import SandboxError
from sandbox.workspace import Files
from validation.gate.configuration import pytest_options
from validation.gate.evidence import CaseResult, Evidence, Fault, Strength, requirements_of
from validation.gate.installation import import_roots, site_files, version_file

TEST_SECONDS = 20.0
SUITE_SECONDS = 1800.0
COVERAGE_SECONDS = 120.0

_SCRATCH = "/tmp/trivet-gate"
_START = f"import sys; sys.path[0] = '{_SCRATCH}'; from trivet_gate.main import main; main()"
_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "PYTHONOPTIMIZE": ""}
_LIFETIME = 12 * 3600
_LONGEST_ANSWER = 128 * 2**20
_KILLED = (128 + 9, 128 + 15, 128 + 2)


class Gate:
    """Takes a container for itself: each call empties it. Calls that overlap take turns."""

    def __init__(self, box: Container, test_seconds: float = TEST_SECONDS) -> None:
        self._box = box
        self._test_seconds = test_seconds
        self._turn = asyncio.Lock()
        self._standby: Command | None = None

    async def prepare(self) -> None:
        """Empty the container and start loading pytest, so that the next call takes half the time or less."""
        async with self._turn:
            self._standby = await self._process()

    async def run(self, files: Files) -> Evidence:
        """One plain run. It prepares for the next."""
        evidence = await self._gather("run", files)
        await self.prepare()
        return evidence

    async def examine(self, files: Files, *, doctests: bool = False) -> Evidence:
        """A plain run, and the checks on the tests themselves: all that a verdict needs."""
        return await self._gather("examine", files, *["--doctest-modules"] * doctests)

    async def measure(self, files: Files, evidence: Evidence, seconds: float) -> Strength:
        """Coverage by the tests that passed and count, and then as many mutants as fit into `seconds`."""
        counted = sorted({f"{case.path}::{case.function}" for case in evidence.cases if case.passed and case.counted})
        if not counted or 2 * sum(case.seconds for case in evidence.cases) >= COVERAGE_SECONDS:
            return Strength()
        async with self._turn:
            answer = await self._ask("measure", files, COVERAGE_SECONDS + seconds, counted=counted, mutating=seconds)
        return Strength.model_validate(answer or {})

    async def _process(self) -> Command:
        """The guest, waiting for its order in an empty container."""
        standby, self._standby = self._standby, None
        if standby and not await self._box.read() and not standby.ended.done():
            return standby
        await self._box.reset()
        sources = (each for each in resources(guest).joinpath("gate").iterdir() if each.name.endswith(".py"))
        await self._box.write({f"trivet_gate/{each.name}": each.read_bytes() for each in sources}, _SCRATCH)
        await self._box.exec(["mkfifo", f"{_SCRATCH}/order"])
        return self._box.spawn(["python", "-c", _START], timeout=_LIFETIME, env=_ENVIRONMENT, cap=_LONGEST_ANSWER)

    async def _gather(self, task: str, files: Files, *options: str) -> Evidence:
        async with self._turn:
            answer = await self._ask(task, files, SUITE_SECONDS, *options)
        if answer is None:
            return Evidence(faults=(Fault(blame="code", path="", message="The test run was killed, or did not end."),))
        cases = (CaseResult(**case, requirements=requirements_of(case["function"])) for case in answer["cases"])
        return Evidence(cases=tuple(cases), faults=answer["faults"])

    async def _ask(self, task: str, files: Files, seconds: float, *options: str, **more: Any) -> Any:
        """The answer, or None if the process was killed or is late."""
        end = time.monotonic() + seconds
        process = await self._process()
        await self._box.write({**files, **version_file(files)})
        site = site_files(files)
        await self._box.write(site, f"{_SCRATCH}/site")
        programs = [path for path, content in files.items() if content.startswith(b"#!")]
        seconds = end - time.monotonic()
        order = {
            "task": task,
            "options": [*pytest_options(files), *options],
            "roots": [normpath(f"/work/{root}") for root in import_roots(files)],
            "programs": programs + [f"{_SCRATCH}/site/{path}" for path in site if path.startswith("bin/")],
            "test_seconds": self._test_seconds,
            # The rest is for getting the answer out.
            "seconds": 0.95 * seconds - 0.2,
            **more,
        }
        courier = self._box.spawn(["tee", f"{_SCRATCH}/order"], stdin=json.dumps(order).encode(), timeout=_LIFETIME)
        try:
            async with asyncio.timeout(seconds):
                result = await process.wait()
        except TimeoutError:
            return None
        finally:
            courier.kill()
            process.kill()
        if result.status in _KILLED:
            return None
        if result.status:
            raise SandboxError(f"The gate could not run in the container:\n{result.stderr[-2000:]}")
        return json.loads(result.stdout)
