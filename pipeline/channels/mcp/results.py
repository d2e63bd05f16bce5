"""What `check` and `deps` answer. The reader is a model, so the tests that passed are only counted."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from pipeline.check import Checked
from pipeline.deps import unresolved
from pipeline.report import Remark, Tally
from validation.gate import CaseResult, Fault, Strength
from validation.imports.inventory import Inventory, Item

MAX_LISTED = 20


class Findings(BaseModel, frozen=True):
    verdict: Literal["pass", "fail"]
    score: float
    threshold: float
    reasons: tuple[str, ...]
    tests: Tally
    faults: tuple[Fault, ...]
    failing: list[CaseResult] = Field(description=f"The first {MAX_LISTED}.")
    uncounted: list[Remark] = Field(description=f"The first {MAX_LISTED} tests that pass whatever the code does.")
    strength: Strength
    notes: list[str]

    @classmethod
    def of(cls, checked: Checked, threshold: float, notes: list[str]) -> Self:
        return cls(
            verdict="pass" if checked.verdict.passed else "fail",
            score=checked.verdict.score,
            threshold=threshold,
            reasons=checked.verdict.reasons,
            tests=checked.tests,
            faults=checked.evidence.faults[:MAX_LISTED],
            failing=checked.failing[:MAX_LISTED],
            uncounted=[Remark(id=case.id, why=case.note) for case in checked.uncounted[:MAX_LISTED]],
            strength=checked.strength,
            notes=notes,
        )


class Imports(BaseModel, frozen=True):
    unresolved: list[str] = Field(description="Modules that the code needs and that no vetted package provides.")
    runtime: tuple[str, ...] = Field(description="The lines of a requirements.txt.")
    test: tuple[str, ...] = Field(description="What the tests need besides.")
    imports: list[Item] = Field(description="All but those of the standard library and of the project itself.")

    @classmethod
    def of(cls, found: Inventory) -> Self:
        foreign = [item for item in found.imports if item.status not in ("stdlib", "local")]
        return cls(unresolved=unresolved(found), runtime=found.runtime, test=found.test, imports=foreign)
