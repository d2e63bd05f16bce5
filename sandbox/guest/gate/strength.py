"""Coverage, and as many mutants as the time allows."""

from __future__ import annotations

import ast
import os
import random
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pytest

from . import tracer
from .loader import Loader, Precompiled
from .mutants import Mutant, mutants_of
from .project import ROOT, SCRATCH, Project, is_aside
from .records import Job, Probe, Run
from .suites import Suite, preload, run_suites
from .supervisor import Supervisor

_SPOOL = SCRATCH / "lines"
_AT_IMPORT = ""
_LISTED = 200


class Trace(Probe):
    options = ("--assert=plain",)

    def install(self) -> None:
        shutil.copy(tracer.__file__, SCRATCH / "site" / "sitecustomize.py")
        os.environ[tracer.SPOOL] = str(_SPOOL)
        self._tracer = tracer.Tracer()
        self._at_import: list[str] = []
        self._tracer.start()

    def pytest_collection_finish(self) -> None:
        self._at_import = self._tracer.drain()

    def pytest_runtest_logstart(self) -> None:
        # Python drops the tracer when a test reaches the recursion limit.
        if sys.gettrace() is None:
            self._tracer.start()

    def findings(self, item: pytest.Item) -> dict[str, Any]:
        lines = self._tracer.drain() + (_SPOOL.read_text().splitlines() if _SPOOL.exists() else [])
        _SPOOL.unlink(missing_ok=True)
        at_import, self._at_import = self._at_import, []
        return {"lines": lines, "at_import": at_import}


class Measurement:
    def __init__(self, supervisor: Supervisor, options: tuple[str, ...], counted: Collection[str]) -> None:
        """`counted` holds `path::function` for the tests that passed and count."""
        self._supervisor = supervisor
        self._project = supervisor.project
        self._suites = run_suites(supervisor, options, Trace())
        Path(SCRATCH, "site", "sitecustomize.py").unlink(missing_ok=True)
        self._passing: set[str] = set()
        self._reach: dict[str, set[str]] = defaultdict(set)
        for run in (suite.run for suite in self._suites):
            for key, result in run.results.items():
                for line in result.findings.get("at_import", ()):
                    self._reach[line].add(_AT_IMPORT)
                if result.passed and key.rpartition("#")[0] in counted:
                    self._passing.add(key)
                    for line in result.findings["lines"]:
                        self._reach[line].add(key)

    def take(self, seconds: float) -> dict[str, Any]:
        if not self._passing or any(suite.run.out_of_time for suite in self._suites):
            return {}
        project = self._project
        reached = {line.rpartition(":")[0] for line in self._reach}
        paths = [path for path in project.sources if path in reached or not is_aside(path)]
        covered = [bool(self._tests_of(path, each)) for path in paths for each in _statements(project, path)]
        mutants = [mutant for path in paths for mutant in mutants_of(path, project.tree(path))]
        # In a shuffled order, those that fit into the time are a fair sample.
        random.Random(0).shuffle(mutants)
        fates = list(self._try(mutants, seconds))
        survivors = sorted((mutant for mutant, killed in fates if not killed), key=lambda m: (m.path, m.old.lineno))
        return {
            "coverage": round(100 * sum(covered) / len(covered), 1) if covered else None,
            "mutants": len(fates),
            "killed": len(fates) - len(survivors),
            "survivors": [
                {"path": each.path, "line": each.old.lineno, "function": each.function, "change": each.change}
                for each in survivors[:_LISTED]
            ],
        }

    def _try(self, mutants: list[Mutant], seconds: float) -> Iterator[tuple[Mutant, bool]]:
        imports = self._suites[0].run.imports
        preload(imports, self._project)
        loader = Loader(self._project, imports.own.values())
        self._supervisor.deadline = min(self._supervisor.deadline, time.monotonic() + seconds)
        for mutant in mutants:
            keys, killed = self._tests_of(mutant.path, mutant.statement), False
            for suite in self._suites:
                if not killed and keys & suite.run.tests.keys():
                    run = self._run(suite, mutant, keys, loader)
                    if run.out_of_time:
                        return
                    killed = len(run.faults) > len(suite.run.faults) or any(not r.passed for r in run.results.values())
            yield mutant, killed
            if time.monotonic() >= self._supervisor.deadline:
                return

    def _run(self, suite: Suite, mutant: Mutant, keys: set[str], loader: Loader) -> Run:
        self._supervisor.disk.restore()
        (ROOT / mutant.path).write_bytes(mutant.source(self._project))
        limits = suite.run.limits(grace=0.5)
        probe = Precompiled(loader, but=mutant.path)
        return self._supervisor.run(Job(suite.arguments, keys, probe, limits, stop_at_failure=True))

    def _tests_of(self, path: str, statement: ast.stmt) -> set[str]:
        keys = {key for line in _own_lines(statement) for key in self._reach.get(f"{path}:{line}", ())}
        return self._passing if _AT_IMPORT in keys else keys


def _statements(project: Project, path: str) -> Iterator[ast.stmt]:
    """The statements that leave a trace when they run."""
    for node in ast.walk(project.tree(path)):
        silent = isinstance(node, (ast.Global, ast.Nonlocal, ast.Try))
        prose = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        declaration = isinstance(node, ast.AnnAssign) and node.value is None
        if isinstance(node, ast.stmt) and not (silent or prose or declaration):
            yield node


def _own_lines(statement: ast.stmt) -> range:
    """A statement's lines, without those of the block that it opens."""
    body = getattr(statement, "body", None)
    last = max(body[0].lineno - 1, statement.lineno) if body else statement.end_lineno or statement.lineno
    return range(statement.lineno, last + 1)
