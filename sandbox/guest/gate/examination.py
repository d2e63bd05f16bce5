"""Tests the tests: runs a suite again, watched and hollowed, and amends its results by what that shows."""

from __future__ import annotations

import re
import time
from collections.abc import Collection
from dataclasses import replace
from itertools import product

from .checks import Checks
from .hollow import MOMENTS, Hollow, hollow_loader
from .records import Fault, Job, Result, Run
from .suites import Suite
from .supervisor import Supervisor
from .watch import Watch

_REPEATS = 8
_REPEAT_SECONDS = 2.0
_CHANCE = re.compile(rb"\b(random|urandom|secrets|uuid4|threading|concurrent|time\.time|time_ns|microsecond)\b")
_UNORDERED = re.compile(rb"\b(frozen)?set\(|\bhash\(|\{[^{}:\n]+( for |,)[^{}:\n]+\}")


class Examination:
    def __init__(self, supervisor: Supervisor, suite: Suite, checks: Checks) -> None:
        self._supervisor = supervisor
        self._project = supervisor.project
        self._job = Job(suite.arguments)
        self._checks = checks
        self._real = suite.run
        self._results = suite.run.results

    def conduct(self) -> None:
        self._retry_failures()
        watched = self._watch()
        self._repeat()
        self._discount_idle_tests()
        for key in self._having("passed"):
            if key in watched.results and watched.results[key].passed:
                self._weigh(key, watched.results[key])

    def _retry_failures(self) -> None:
        """Comes first, on the disk as the plain run left it."""
        if failed := self._having("failed", "error") & self._keys():
            again = self._supervisor.run(replace(self._job, keys=self._keys(failed)))
            for key in failed & {key for key, result in again.results.items() if result.passed}:
                self._results[key] = _flaky(self._results[key])

    def _watch(self) -> Run:
        watched = self._run(replace(self._job, keys=self._keys(), probe=Watch(self._project, self._real.imports)))
        # Only a plain run can show a test to be flaky, as the instruments themselves might have broken it.
        doubtful = {key for key in self._having("passed") if key in watched.results and not watched.results[key].passed}
        for _ in range(_REPEATS):
            if doubtful := doubtful & self._having("passed"):
                self._compare(self._run(replace(self._job, keys=self._keys(doubtful))))
        return watched

    def _repeat(self) -> None:
        """Spend a little more time on a project that draws on chance or on the order of a set."""
        code = b"\n".join(self._project.content.get(path, b"") for path in self._real.imports.own.values())
        seeds = [1, 2] * bool(_UNORDERED.search(code)) + [0] * _REPEATS * bool(_CHANCE.search(code))
        deadline = time.monotonic() + _REPEAT_SECONDS
        for seed in seeds:
            if time.monotonic() + self._real.seconds < deadline:
                self._compare(self._run(replace(self._job, keys=self._keys(), hash_seed=seed)))

    def _compare(self, again: Run) -> None:
        for key in self._having("passed") & again.results.keys():
            if not again.results[key].passed and again.tests[key].id == self._real.tests[key].id:
                self._results[key] = _flaky(again.results[key])

    def _discount_idle_tests(self) -> None:
        tests, imports = self._real.tests, self._real.imports
        functions = {(test.path, test.function): test for test in tests.values()}
        checking = {function for function, test in functions.items() if self._checks.made_by(test)}
        idle = {key for key in self._having("passed") if (tests[key].path, tests[key].function) in checking}
        for key in self._having("passed") - idle:
            self._discount(key, "It asserts nothing that could be false.")
        loader = hollow_loader(self._project, imports)
        limits = self._real.limits(grace=2)
        for moment, loud in product(MOMENTS, (False, True)):
            if idle:
                probe = Hollow(self._project, imports, loader, moment, loud)
                hollow = self._run(replace(self._job, keys=idle, probe=probe, limits=limits))
                idle -= {key for key, result in hollow.results.items() if key in idle and self._noticed(key, result)}
        for key in idle:
            self._discount(key, "It also passes when the project's code is hollowed out.")

    def _noticed(self, key: str, hollow: Result) -> bool:
        """A fixture that breaks speaks only for the tests that use what it makes."""
        uses_it = hollow.phase == "setup" and (self._real.tests[key].takes_fixtures or self._results[key].connects)
        return hollow.outcome in ("failed", "error", "timeout", "xfailed") and (hollow.phase == "call" or uses_it)

    def _weigh(self, key: str, watched: Result) -> None:
        test, result, found = self._real.tests[key], self._results[key], watched.findings
        if "wildcard" in found:
            headline = f"The code gave a {found['wildcard']}, which fits any expected value."
            self._results[key] = Result("failed", "call", "code", headline, headline, seconds=result.seconds)
        elif test.origin and test.function.rpartition("::")[2] not in found["entered"] and not result.counted:
            self._results[key] = Result("unreached", blame="test", headline="Its body was never run.")
        elif "raised" in found and not result.counted and not self._checks.expects_exception(test):
            headline, detail = found["raised"]
            note = "It failed, and the failure was swallowed."
            self._results[key] = Result("failed", "call", "code", headline, detail, note, seconds=result.seconds)
        elif "matcher" in found:
            self._discount(key, f"It compares with a {found['matcher']}, which equals other values too.")

    def _discount(self, key: str, note: str) -> None:
        self._results[key] = replace(self._results[key], counted=False, note=note)

    def _having(self, *outcomes: str) -> set[str]:
        return {key for key, result in self._results.items() if result.outcome in outcomes}

    def _keys(self, last: Collection[str] = ()) -> set[str]:
        """The tests that ran to an end, up to the last of `last`: those before a test may matter to it."""
        keys = list(self._real.tests)
        while last and keys[-1] not in last:
            keys.pop()
        return {key for key in keys if not self._results[key].fatal} - self._having("unreached", "skipped")

    def _run(self, job: Job) -> Run:
        self._supervisor.disk.restore()
        job.probe.prepare()
        run = self._supervisor.run(job)
        fault = Fault("code", "", "The tests are too slow to be checked in the time that a whole suite is given.")
        if run.out_of_time and fault not in self._real.faults:
            self._real.faults.append(fault)
        return run


def _flaky(failure: Result) -> Result:
    return replace(failure, outcome="flaky", note="It passed in one run and failed in another.")
