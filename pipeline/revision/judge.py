"""Judges a change: the new tests as in any run, and the old ones against how they did before."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.judge import Attempt, Judge
from pipeline.report import Remark, Report
from pipeline.revision.generated import Generated
from pipeline.stage import Stage
from roles.change import Change
from roles.suite import Place, excerpt, forbidden_changes, suite_of, tests_in
from sandbox.workspace import Files, differing
from validation.gate import CaseResult, Evidence, Strength
from validation.gate.configuration import pytest_setup

MAX_NAMED = 10


class RevisionJudge(Judge):
    def __init__(self, stage: Stage, change: Change) -> None:
        super().__init__(stage, change)
        self._change, self._original = change, stage.job.original
        self._generated = Generated.of(self._original)
        self._old_suite = suite_of(self._original)
        self._old_tests = tests_in(self._old_suite).keys()
        self._before = Evidence()
        self._passed_before: dict[str, CaseResult] = {}
        self.suite = self._old_suite
        self.released = [each.flaw for each in change.retired]
        if not self._generated:  # there is no container to put them to
            self.examples = {}

    def accept(self, suite: Files) -> None:
        self.suite = suite
        self._first_tests = self._first_tests or tests_in(suite).keys() - self._old_tests

    async def prepare(self) -> None:
        """Run the old tests while the model writes."""
        gate = await self._gate(self._original)
        self._before = await gate.examine(self._original)
        self._passed_before = {case.id: case for case in self._before.cases if case.passed}
        self._log.note(f"Before the change, {len(self._passed_before)} of {len(self._before.cases)} tests pass.")
        for fault in self._before.faults:
            self._log.note(f"Already broken, and so left out: {fault.path} {fault.message.partition(chr(10))[0]}")
        await gate.prepare()

    def files(self, attempt: Attempt) -> Files:
        files = {**attempt.code, **attempt.suite}
        setup = self._generated.setup_files(self._original, files, attempt.environment) if self._generated else {}
        return {**files, **setup}

    async def measure(self, attempt: Attempt, seconds: float = 0) -> Strength:
        """Coverage and mutants would mostly be of code that the change did not touch."""
        return Strength()

    def annotated(self, report: Report, attempt: Attempt) -> Report:
        """With the old tests that the change has rewritten or removed, and those that could not vouch for it."""
        retired = {
            f"{path}::{function}".removesuffix("::"): reason
            for path, function, reason in self.released
            if path in self._old_suite and self._is_rewritten(Place(path, function), attempt.suite)
        }
        broken = [
            Remark(id=each.id, why=f"{each.outcome} before the change")
            for each in self._before.cases
            if not each.passed
        ]
        broken += [Remark(id=each.path, why="did not load before the change") for each in self._before.faults]
        remarks = tuple(Remark(id=id_, why=why) for id_, why in retired.items())
        return report.model_copy(update={"retired": remarks, "left_out": tuple(broken), "commands": ()})

    def _is_rewritten(self, place: Place, suite: Files) -> bool:
        old, new = (excerpt(each, [place], with_data=True) for each in (self._old_suite, suite))
        if old:
            return old != new
        is_old = any((case.path, case.function) == place for case in self._before.cases)  # inherited or generated
        return is_old and self._old_suite[place.path] != suite.get(place.path)

    def _sifted(self, evidence: Evidence) -> Evidence:
        """Without what was broken before. Whatever befalls an old test now is the code's doing."""
        broken = {case.id for case in self._before.cases if not case.passed}
        old = {(case.path, case.function) for case in self._before.cases} | self._old_tests
        # A file that did not load may hide tests, which then have no record of passing.
        unloaded = {fault.path for fault in self._before.faults if fault.path}
        cases = [
            case.model_copy(update={"requirements": (), "blame": None if case.passed else "code"}) if is_old else case
            for case in evidence.cases
            for is_old in [(case.path, case.function) in old]
            if case.id not in broken and not (is_old and case.path in unloaded and not case.passed)
        ]
        edited = differing(self.suite, self._old_suite)
        faults = [
            fault if fault.path in edited else fault.model_copy(update={"blame": "code"})
            for fault in evidence.faults
            if fault.path in edited or fault.path not in unloaded
        ]
        return Evidence(cases=tuple(cases), faults=tuple(faults))

    def _is_mandatory(self, case: CaseResult) -> bool:
        return case.id in self._passed_before

    def code_faults(self, attempt: Attempt) -> Iterator[str]:
        if attempt.code == differing(self._original, self._old_suite):
            yield "No code was changed."
        if pytest_setup(attempt.code) != pytest_setup(self._original):
            yield "The project's pytest settings were changed. They decide what is tested, so they must stay."
        released = {Place(path, function) for path, function, _ in self.released}
        present = {case.id for case in attempt.evidence.cases}
        kept = [case for case in self._passed_before.values() if (case.path, case.function) not in released]
        if not attempt.evidence.faults and (gone := [case.id for case in kept if case.id not in present]):
            yield f"{len(gone)} tests that passed before are gone: {', '.join(gone[:MAX_NAMED])}"
        # By its name such a file is code, but pytest found tests in it.
        homes = {case.path for case in kept if case.function.rpartition("::")[2].startswith("test")}
        for path in sorted(homes & differing(attempt.code, self._original).keys()):
            yield f"{path} holds tests, so it must stay as it was."

    def _objections(self, attempt: Attempt) -> Iterator[str]:
        yield from super()._objections(attempt)
        released = [Place(path, function) for path, function, _ in self.released]
        yield from forbidden_changes(self._old_suite, attempt.suite, released)
        if all(fault.path == "" for fault in self._before.faults) and self._before.faults:
            yield f"The old tests could not be run before the change: {self._before.faults[0].message}"
        if attempt.unproven:
            yield "Every new test also passes without the change, so none shows that it was made."

    def _lacks_examples(self, attempt: Attempt) -> bool:
        return False

    async def _contain(self, attempt: Attempt) -> Attempt:
        if not self._change.is_refactoring and not await self._notices_the_change(attempt):
            attempt = replace(attempt, unproven=tuple(self.spec.requirements))
        return await super()._contain(attempt) if self._generated else attempt

    async def _notices_the_change(self, attempt: Attempt) -> bool:
        """Whether a test that passes now does not on the old code."""
        edited = differing(attempt.suite, self._old_suite)
        old_code = differing(self._original, self._old_suite)
        gate = await self._gate({**attempt.code, **attempt.suite})
        passed = {case.id for case in (await gate.run({**old_code, **attempt.suite})).cases if case.passed}
        return any(
            case.passed and case.counted and case.path in edited and case.id not in passed
            for case in attempt.evidence.cases
        )
