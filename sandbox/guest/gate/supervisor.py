"""Forks pytest sessions and holds them to their time limits. No code of the project ever runs in this process."""

from __future__ import annotations

import json
import os
import pickle
import re
import select
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .disk import Disk
from .failures import quote
from .project import SCRATCH, Project, relative
from .records import Fault, Imports, Job, Result, Run, Test
from .session import SHOW_STACK, STACK, run_session

_LONGEST_EVENT = 64 * 2**20
_RESUME = (
    f"import pickle, sys; sys.path[0] = '{SCRATCH}'; from {__package__}.session import run_session;"
    "run_session(*pickle.loads(open(sys.argv[1], 'rb').read()))"
)


class Supervisor:
    def __init__(self, test_seconds: float, seconds: float) -> None:
        self.project = Project()
        self.disk = Disk()
        self.deadline = time.monotonic() + seconds
        self._test_seconds = test_seconds

    def run(self, job: Job) -> Run:
        """Run a job to its end: after a hang or a crash, a new session takes over the remaining tests."""
        run, began = Run(), time.monotonic()
        while self._attempt(job, run):
            keys = {key for key in run.tests if key not in run.results and (job.keys is None or key in job.keys)}
            if not keys:
                break
            job = replace(job, keys=keys)
        run.seconds = time.monotonic() - began
        return run

    def _attempt(self, job: Job, run: Run) -> bool:
        """One session. True if it broke off in a test."""
        worker = _Worker(self.project, job)
        key, began = "", time.monotonic()
        limit, usual = 3 * self._test_seconds, self._usual_limit(run)
        try:
            while event := worker.read(min(began + limit, self.deadline)):
                kind, content = event
                if kind == "started":
                    key, began = content, time.monotonic()
                    limit = job.limits.get(key, usual)
                elif kind == "result":
                    result = run.results[key] = Result(**{**content, "seconds": time.monotonic() - began})
                    key = ""
                    if job.stop_at_failure and not result.passed:
                        return False
                elif kind == "ended":
                    run.imports = Imports(**content)
                    return False
                else:
                    _record(run, kind, content)
            if time.monotonic() >= self.deadline:
                run.out_of_time = True
                return False
            result = self._post_mortem(worker, limit)
        finally:
            worker.end()
        if key:
            run.results[key] = replace(result, seconds=time.monotonic() - began)
        elif not run.faults:
            run.faults.append(Fault("code", "", f"The tests could not run. {result.detail}"))
        return bool(key) and not job.stop_at_failure

    def _usual_limit(self, run: Run) -> float:
        """Once a test has hung, others probably will: they get less time, so that the run still ends soon."""
        hangs = sum(result.outcome == "timeout" for result in run.results.values())
        slowest = max((result.seconds for result in run.results.values() if result.passed), default=0.0)
        return min(self._test_seconds, max(self._test_seconds / 2**hangs, 1 + 3 * slowest))

    def _post_mortem(self, worker: _Worker, limit: float) -> Result:
        status = worker.status(wait=0.2)
        if status is None:
            os.kill(worker.pid, SHOW_STACK)
            worker.status(wait=0.1)
            outcome, headline = "timeout", f"Still running after {limit:.3g} s."
        elif status < 0:
            hint = ", probably for using too much memory" if status == -signal.SIGKILL else ""
            outcome, headline = "error", f"The interpreter was killed: {signal.strsignal(-status)}{hint}."
        else:
            outcome, headline = "error", f"The interpreter exited early, with status {status}."
        stack = STACK.read_text(errors="replace") if STACK.exists() else ""
        steps = re.findall(r'File "(.*)", line (\d+) in (.*)', stack)
        frames = [(relative(file), int(line), name) for file, line, name in reversed(steps) if relative(file)]
        detail = f"{headline}\n{quote(self.project, frames)}"
        return Result(outcome, blame="code", headline=headline, detail=detail, fatal=True)


def _record(run: Run, kind: str, content: Any) -> None:
    if kind == "collected" and not run.collected:
        run.tests = {test["key"]: Test(**test) for test in content}
        run.collected = True
    elif kind == "fault" and Fault(**content) not in run.faults:
        run.faults.append(Fault(**content))
    elif kind == "skipped":
        run.skipped_files.update(content)


class _Worker:
    def __init__(self, project: Project, job: Job) -> None:
        self._channel, inlet = os.pipe()
        self._status: int | None = None
        self._buffer = bytearray()
        self._events: Iterator[bytes] = iter(())
        self.pid = os.fork()
        if self.pid == 0:
            try:
                _become_session(project, job, inlet)
            finally:
                os._exit(1)
        os.close(inlet)

    def read(self, deadline: float) -> Any:
        """The next event; None if the session has died, is late, or sends something else."""
        while (line := next(self._events, None)) is None:
            left = deadline - time.monotonic()
            # A child of the session may hold the pipe open after the session's death.
            dead = self.status() is not None
            if select.select([self._channel], [], [], 0 if dead else max(min(left, 0.1), 0))[0]:
                chunk = os.read(self._channel, 2**16)
                if not chunk or len(self._buffer) > _LONGEST_EVENT:
                    return None
                self._buffer += chunk
                if b"\n" in chunk:
                    *lines, rest = bytes(self._buffer).split(b"\n")
                    self._events, self._buffer = iter(lines), bytearray(rest)
            elif dead or left <= 0:
                return None
        with suppress(ValueError, TypeError):
            kind, content = json.loads(line)
            return kind, content
        return None

    def status(self, wait: float = 0.0) -> int | None:
        deadline = time.monotonic() + wait
        while self._status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
            elif time.monotonic() >= deadline:
                break
            else:
                time.sleep(0.002)
        return self._status

    def end(self) -> None:
        """Kill all that the session started. The sandbox makes each orphan a child of this process."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        while children := list(_children()):
            for pid in children:
                os.kill(pid, signal.SIGKILL)
            for pid in children:
                os.waitpid(pid, 0)
        os.close(self._channel)


def _children() -> Iterator[int]:
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((path / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(path.name)


def _become_session(project: Project, job: Job, channel: int) -> None:
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    os.closerange(3, channel)
    os.closerange(channel + 1, 256)
    if job.hash_seed:
        # A fork keeps its parent's hash seed, so this takes a new interpreter.
        order = STACK.with_name("job")
        order.write_bytes(pickle.dumps((project, job, channel)))
        os.set_inheritable(channel, True)
        environment = {**os.environ, "PYTHONHASHSEED": str(job.hash_seed)}
        os.execve(sys.executable, [sys.executable, "-c", _RESUME, str(order)], environment)
    run_session(project, job, channel)
