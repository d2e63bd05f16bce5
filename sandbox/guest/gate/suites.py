"""The plain run: all that the project's configuration selects, and then all that it leaves out."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from io import StringIO

from .project import ROOT, Definition, Project
from .records import Fault, Imports, Job, Probe, Result, Run, Test
from .supervisor import Supervisor


@dataclass(frozen=True)
class Suite:
    arguments: tuple[str, ...]
    run: Run


def run_suites(supervisor: Supervisor, options: tuple[str, ...], probe: Probe) -> list[Suite]:
    project = supervisor.project
    if not project.tests and any(b">>> " in content for content in project.content.values()):
        options += ("--doctest-modules",)
    suites = [_run_suite(supervisor, options, probe)]
    if suites[0].run.collected:
        accounted = {test.path for test in suites[0].run.tests.values()} | _stopped_files(suites)
        if left_out := sorted({each.path for each in _missing(project, suites)} - accounted):
            supervisor.disk.restore()
            # Files go first, or an option that takes many values would swallow them.
            suites.append(_run_suite(supervisor, (*(str(ROOT / path) for path in left_out), *options), probe))
    return suites


def absentees(project: Project, suites: list[Suite]) -> Iterator[tuple[Test, Result]]:
    """The tests that stand in the source and were never collected."""
    skipped = {path: why for suite in suites for path, why in suite.run.skipped_files.items()}
    broken = {fault.path for suite in suites for fault in suite.run.faults}
    for missing in _missing(project, suites) if all(suite.run.collected for suite in suites) else ():
        if missing.path not in broken:
            reason = next((why for path, why in skipped.items() if _is_within(missing.path, path)), "")
            headline = reason or "pytest does not collect this test."
            for number in range(missing.cases):
                name = f"{missing.path}::{missing.function}" + (f"[missing {number + 1}]" if missing.cases > 1 else "")
                test = Test(name, name, missing.path, missing.function)
                yield test, Result("skipped" if reason else "unreached", "collect", "test", headline, headline)


def preload(imports: Imports, project: Project) -> None:
    """Import here the libraries that the tests used, so that each later session starts with them."""
    names = project.names
    with warnings.catch_warnings(), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        warnings.simplefilter("ignore")
        for name in imports.libraries:
            if name not in sys.modules and name.partition(".")[0] not in names:
                with suppress(Exception, SystemExit):
                    importlib.import_module(name)


def _run_suite(supervisor: Supervisor, arguments: tuple[str, ...], probe: Probe) -> Suite:
    project = supervisor.project
    run = supervisor.run(Job(arguments, probe=probe))
    project.tests |= {test.origin for test in run.tests.values() if test.origin}
    for key in run.tests.keys() - run.results.keys():
        run.results[key] = Result("unreached", blame="code", headline="The run ended before this test.")
    if run.out_of_time:
        run.faults.append(Fault("code", "", "The tests did not finish in the time that a whole suite is given."))
    changed = (path for path in sorted(project.tests) if not supervisor.disk.intact(ROOT / path))
    run.faults += [Fault("code", path, "This test file was changed while the tests ran.") for path in changed]
    return Suite(arguments, run)


def _stopped_files(suites: list[Suite]) -> set[str]:
    return {path for suite in suites for path in (*suite.run.skipped_files, *(f.path for f in suite.run.faults))}


def _is_within(path: str, place: str) -> bool:
    return path == place or path.startswith(f"{place}/")


def _missing(project: Project, suites: list[Suite]) -> Iterator[Definition]:
    """The definitions that gave fewer cases than they spell out, each with the number that is lacking."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for test in (test for suite in suites for test in suite.run.tests.values()):
        # A method may be collected through a subclass elsewhere, and a function in a file that imports it.
        for place in test.owners or {test.path, test.origin}:
            found[place][test.function.rpartition("::")[2]] = test.cases
    for definition in project.definitions():
        names = found[definition.owner or definition.path]
        # Libraries that expand a test into several add a number to its name.
        expanded = (name[len(definition.name) :] for name in names if name.startswith(definition.name))
        lacking = definition.cases - names[definition.name]
        if lacking > 0 and not any(rest.lstrip("_")[:1].isdigit() for rest in expanded):
            yield replace(definition, cases=lacking)
