"""What the gate saw. These records are stored in a run's log, and the verdict is computed from them alone."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict

Blame = Literal["code", "test"]
Outcome = Literal["passed", "failed", "error", "skipped", "xfailed", "timeout", "unreached", "flaky"]

_TAGS = re.compile(r"test_?((?:r\d+(?:_|(?![a-z\d])|(?=r\d)))+)|Test_?((?:R\d+_?)+)")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class CaseResult(Record):
    """One test, with one set of parameters."""

    id: str
    """The pytest node id."""
    path: str
    function: str
    """`test_x` or `TestY::test_x`, without parameters."""
    requirements: tuple[str, ...] = ()
    outcome: Outcome
    counted: bool = True
    """False for a passing test that cannot fail; `note` says why."""
    note: str = ""
    blame: Blame | None = None
    """Who can mend a test that did not pass."""
    detail: str = ""
    """Expected and actual values and a short traceback. It quotes the project's source."""
    headline: str = ""
    """The exception in one line, without the project's source."""
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


class Fault(Record):
    """Something that voids the whole suite, such as a test file that cannot be loaded."""

    blame: Blame
    path: str
    message: str


class Evidence(Record):
    cases: tuple[CaseResult, ...] = ()
    faults: tuple[Fault, ...] = ()


class Mutant(Record):
    path: str
    line: int
    function: str
    change: str


class Strength(Record):
    """How much of the code the tests hold in place. It is reported, and does not enter the verdict."""

    coverage: float | None = None
    """The percentage of the project's statements that the tests ran; None if time ran out first."""
    mutants: int = 0
    """How many mutants were tried in the time given."""
    killed: int = 0
    survivors: tuple[Mutant, ...] = ()


def requirements_of(function: str) -> tuple[str, ...]:
    """The requirements that a test names: `test_r3_r5_sums` and `TestR3::test_r5_sums` both give R3 and R5."""
    tags = (_TAGS.match(name.replace("_R", "_r") if name.startswith("test") else name) for name in function.split("::"))
    numbers = (int(number) for tag in tags if tag for number in re.findall(r"\d+", tag[0]))
    return tuple(f"R{number}" for number in dict.fromkeys(numbers))
