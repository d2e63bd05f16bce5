"""Which candidate to believe, and which tests to doubt."""

from collections.abc import Sequence
from dataclasses import dataclass

from validation.agreement.behaviour import Probe, Trial
from validation.gate import CaseResult, Evidence

_FAILURES = ("failed", "error", "timeout")


@dataclass(frozen=True)
class Standing:
    candidate: int
    """Its place in the evidence."""
    passed: int
    """Counted tests."""
    support: float
    """How many others do what it does, on average over the inputs that are likely to be valid."""
    allies: tuple[int, ...]
    """The others that it never differs from on those inputs."""


def pick(evidence: Sequence[Evidence], probe: Probe | None) -> list[Standing]:
    """Every candidate, the best first: free of faults, then by tests passed, then by support, then as given."""
    trials = probe.trials if probe else ()
    trials = tuple(trial for trial in trials if not trial.doubt) or trials
    standings = (_standing(candidate, each, trials) for candidate, each in enumerate(evidence))
    return sorted(standings, key=lambda each: (bool(evidence[each.candidate].faults), -each.passed, -each.support))


def suspects(evidence: Sequence[Evidence]) -> list[CaseResult]:
    """The tests that every candidate fails. One that ran no test has no say, and one alone is no agreement."""
    failures = [{case.id: case for case in each.cases if case.outcome in _FAILURES} for each in evidence if each.cases]
    if len(failures) < 2:
        return []
    return [case for case in failures[0].values() if all(case.id in others for others in failures)]


def _standing(candidate: int, evidence: Evidence, trials: Sequence[Trial]) -> Standing:
    friends: list[int] = []
    rivals: set[int] = set()
    for trial in trials:
        if own := next((camp for camp in trial.camps if candidate in camp), None):
            friends += (other for other in own if other != candidate)
            rivals.update(*(camp for camp in trial.camps if camp != own))
    passed = sum(case.passed and case.counted for case in evidence.cases)
    return Standing(candidate, passed, len(friends) / max(len(trials), 1), tuple(sorted(set(friends) - rivals)))
