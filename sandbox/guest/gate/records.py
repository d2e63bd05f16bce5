"""What passes between the supervisor and a pytest session."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import pytest


class Probe:
    """A pytest plugin that changes or watches one session. This one leaves it as it is."""

    options: tuple[str, ...] = ()

    def prepare(self) -> None:
        """Called in the supervisor, on a clean disk."""

    def install(self) -> None:
        """Called in the session's process, before any of the project is imported."""

    def findings(self, item: pytest.Item) -> dict[str, Any]:
        """What the probe saw during a test."""
        return {}


@dataclass(frozen=True)
class Job:
    arguments: tuple[str, ...]
    keys: Collection[str] | None = None
    """The tests to run; None for all."""
    probe: Probe = field(default_factory=Probe)
    limits: dict[str, float] = field(default_factory=dict)
    """Seconds for the tests that should not get the usual time."""
    stop_at_failure: bool = False
    hash_seed: int = 0


@dataclass(frozen=True)
class Test:
    key: str
    """The same in every session, unlike an id made from a random parameter."""
    id: str
    path: str
    function: str
    cases: int = 1
    """How many sets of parameters its function has."""
    owners: list[str] = field(default_factory=list)
    """Its class and that class's bases."""
    origin: str = ""
    """The file with the test's `def`, or "" for a generated test or a doctest."""
    line: int = 0
    """0 if only the name is known."""
    takes_fixtures: bool = True


@dataclass
class Result:
    outcome: str
    phase: str = "call"
    blame: str | None = None
    headline: str = ""
    detail: str = ""
    note: str = ""
    counted: bool = True
    fatal: bool = False
    """Whether the test took its session with it."""
    connects: bool = False
    """Whether it talked to a server."""
    seconds: float = 0.0
    findings: dict[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


@dataclass(frozen=True)
class Fault:
    blame: str
    path: str
    message: str


@dataclass
class Imports:
    """What a session had loaded when it ended."""

    own: dict[str, str] = field(default_factory=dict)
    """The project's files, by module name."""
    libraries: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)


@dataclass
class Run:
    tests: dict[str, Test] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    skipped_files: dict[str, str] = field(default_factory=dict)
    imports: Imports = field(default_factory=Imports)
    collected: bool = False
    out_of_time: bool = False
    seconds: float = 0.0

    def limits(self, grace: float) -> dict[str, float]:
        """Ample time for each test that passed. Any of them may be the first to need a slow, shared fixture."""
        passing = {key: result.seconds for key, result in self.results.items() if result.passed}
        slowest = max(passing.values(), default=0.0)
        return {key: grace + slowest + 3 * seconds for key, seconds in passing.items()}
