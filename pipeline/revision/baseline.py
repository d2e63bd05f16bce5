"""How the project's tests did before the change, and what follows for how they must do after it."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from pipeline.report import Remark
from pipeline.user_examples import transcripts
from roles.suite import Place, in_suite, suite_of, tests_in
from sandbox.workspace import Files, differing
from validation.gate import CaseResult, Evidence

MAX_NAMED = 10


class Baseline:
    """A test is known by its place. Its cases are counted, since their ids may differ from run to run."""

    def __init__(self, original: Files, evidence: Evidence) -> None:
        self.evidence, self._original, self._suite = evidence, original, suite_of(original)
        self.passed = Counter(place_of(case) for case in evidence.cases if case.passed)
        self.places = {*map(place_of, evidence.cases), *tests_in(self._suite)}
        self._broken = {case.id for case in evidence.cases if not case.passed}
        self._unloaded = {fault.path for fault in evidence.faults if fault.path}

    @property
    def is_all_doctests(self) -> bool:
        """The gate runs these unasked only in a project that has no other tests."""
        return bool(self.passed) and not any(map(_is_function, self.passed))

    @property
    def left_out(self) -> tuple[Remark, ...]:
        failing = (case for case in self.evidence.cases if not case.passed)
        return (
            *(Remark(id=case.id, why=f"{case.outcome} before the change") for case in failing),
            *(Remark(id=fault.path, why="did not load before the change") for fault in self.evidence.faults),
        )

    def sifted(self, evidence: Evidence, suite: Files, released: Collection[Place]) -> Evidence:
        """Without what was broken before. Whatever befalls an old test now is the code's doing."""
        cases = []
        for case in evidence.cases:
            if (place := place_of(case)) not in self.places:
                cases.append(case)
            elif place in released or (place in self.passed and case.id not in self._broken):
                cases.append(case.model_copy(update={"requirements": (), "blame": None if case.passed else "code"}))
        edited = differing(suite, self._suite)
        faults = [
            fault if fault.path in edited else fault.model_copy(update={"blame": "code"})
            for fault in evidence.faults
            if fault.path in edited or fault.path not in self._unloaded or not cases  # or it would explain nothing
        ]
        return Evidence(cases=tuple(cases), faults=tuple(faults))

    def losses(self, code: Files, evidence: Evidence, released: Collection[Place]) -> Iterator[str]:
        """Tests that the code has done away with, or bent."""
        present = Counter(map(place_of, evidence.cases))
        freed = {place.path for place in released if not in_suite(place.path)}
        kept = [place for place in self.passed if place not in released and place.path not in freed]
        if gone := ["::".join(place) for place in kept if present[place] < self.passed[place] and not evidence.faults]:
            yield f"Tests that passed before are gone: {', '.join(gone[:MAX_NAMED])}"
        for path, content in differing(code, self._original).items():
            if any(place.path == path and _is_function(place) for place in kept):
                yield f"{path} holds tests, so it must stay as it was."
            elif any(place.path == path for place in kept):
                for example in transcripts(self._original[path]) - transcripts(content):
                    yield f"{path}: put this doctest back, or dispute {path}: {example}"

    def named_by_tests(self, code: Files) -> list[str]:
        """Changed files outside the suite that an old test may read its expectations from."""
        changed = (path for path in differing(self._original, code) if not in_suite(path) and not path.endswith(".py"))
        names = {path: PurePosixPath(path).name.encode(errors="replace") for path in changed}
        return [path for path, name in names.items() if any(name in test for test in self._suite.values())]


def place_of(case: CaseResult) -> Place:
    return Place(case.path, case.function)


def _is_function(place: Place) -> bool:
    return place.function.rpartition("::")[2].startswith("test")
