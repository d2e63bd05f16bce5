"""What a run came to. The terminal, `--json` and REPORT.md all show this one record."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from roles.core.events import Event
from roles.core.model import Usage
from validation.gate import CaseResult, Strength


class Tally(BaseModel, frozen=True):
    passed: int = 0
    counted: int = 0

    @classmethod
    def of(cls, cases: Sequence[CaseResult]) -> "Tally":
        counted = [case for case in cases if case.counted]
        return cls(passed=sum(case.passed for case in counted), counted=len(counted))


class Requirement(Tally, frozen=True):
    id: str
    text: str
    tests: tuple[str, ...]


class Remark(BaseModel, frozen=True):
    id: str
    why: str


class Tried(BaseModel, frozen=True):
    id: str
    input: str
    command: str
    output: str  # as the container gave it, or else as expected
    passed: bool | None  # None if the container was not reached


class Ruled(Event, frozen=True):
    kind: Literal["ruled"] = "ruled"
    subject: str
    claim: str
    upheld: bool
    reason: str
    exhibit: str = ""  # a digest of the test or example as it was then
    right_output: str = ""


class Report(BaseModel, frozen=True):
    verdict: Literal["pass", "fail", "error", "paused"]
    score: float = 0.0
    run_id: str | None = None
    output_dir: str | None = None
    reasons: tuple[str, ...] = ()
    threshold: float | None = None
    tests: Tally = Tally()
    failing: tuple[Remark, ...] = ()
    uncounted: tuple[Remark, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    examples: tuple[Tried, ...] = ()
    disputes: tuple[Ruled, ...] = ()
    strength: Strength = Strength()
    diff: str = ""  # this and the next two are of a revision
    retired: tuple[Remark, ...] = ()  # old tests that were rewritten or removed, since the request changes their result
    left_out: tuple[Remark, ...] = ()  # old tests that did not pass before
    commands: tuple[str, ...] = ()  # to be run in `output_dir`
    python: str | None = None
    models: dict[str, str] = {}
    replay: bool = False
    iterations: int = 0
    usage: Usage = Usage()
