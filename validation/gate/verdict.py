"""The verdict: arithmetic on evidence."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from validation.gate.evidence import CaseResult, Evidence, Record


class Verdict(Record):
    passed: bool
    score: float
    """The percentage of counted tests that passed, rounded down to two places. A fault makes it 0."""
    reasons: tuple[str, ...] = ()
    """Why it is not a pass, in sentences for the user."""


def decide(
    evidence: Evidence,
    threshold: float,
    requirements: Sequence[str] = (),
    mandatory: Callable[[CaseResult], bool] = lambda case: False,
    objections: Sequence[str] = (),
) -> Verdict:
    """A pass needs the threshold, no fault, proof of each requirement, every mandatory test, and no objection."""
    counted = [case for case in evidence.cases if case.counted]
    passing = [case for case in counted if case.passed]
    proven = {requirement for case in passing for requirement in case.requirements}
    reasons = (
        *(_fault(fault.path, fault.message) for fault in evidence.faults),
        *_shortfall(evidence, counted, len(passing), threshold),
        *(f"{name} has no passing test that counts." for name in requirements if name not in proven),
        *(f"{case.id} must pass ({case.outcome})." for case in evidence.cases if mandatory(case) and not case.passed),
        *objections,
    )
    score = 10_000 * len(passing) // len(counted) / 100 if counted and not evidence.faults else 0.0
    return Verdict(passed=not reasons, score=score, reasons=reasons)


def _fault(path: str, message: str) -> str:
    summary = message.partition("\n")[0]
    return f"{path}: {summary}" if path else summary


def _shortfall(evidence: Evidence, counted: Sequence[CaseResult], passing: int, threshold: float) -> Iterator[str]:
    if not evidence.cases:
        if not evidence.faults:
            yield "No tests were found."
    elif not counted:
        yield "No test counts: each one passes whatever the code does."
    elif not passing or 100 * passing / len(counted) < threshold:
        others = Counter(case.outcome for case in counted if not case.passed)
        tally = ", ".join(f"{number} {outcome}" for outcome, number in others.most_common())
        yield f"{passing} of {len(counted)} counted tests passed ({tally}); the threshold is {threshold:g}%."
