"""Judges a change: the new tests as in any run, and the old ones against how they did before."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.judge import Attempt, Judge
from pipeline.report import Remark, Report, Tally
from pipeline.revision.baseline import Baseline, place_of
from pipeline.revision.generated import Generated
from pipeline.stage import Stage
from roles.change import Change
from roles.suite import Place, excerpt, forbidden_changes, suite_of, tests_in
from sandbox.workspace import Files, differing
from validation.gate import CaseResult, Evidence, Gate, Strength
from validation.gate.configuration import pytest_setup


class RevisionJudge(Judge):
    _baseline: Baseline  # from `prepare` on

    def __init__(self, stage: Stage, change: Change) -> None:
        super().__init__(stage, change)
        self._change, self._original = change, stage.job.original
        self._generated = Generated.of(self._original)
        self.suite = self._old_suite = suite_of(self._original)
        self._old_code = differing(self._original, self._old_suite)
        self.released = [each.flaw for each in change.retired]
        if not self._generated:  # there is no container to put them to
            self.examples, self.has_container = {}, False

    def accept(self, suite: Files) -> None:
        self.suite = suite
        self._first_tests = self._first_tests or tests_in(suite).keys() - tests_in(self._old_suite).keys()

    async def prepare(self) -> None:
        """Run the old tests while the model writes."""
        gate = await self._gate(self._original)
        self._baseline = Baseline(self._original, before := await gate.examine(self._original))
        self._log.note(f"Before the change, {self._baseline.passed.total()} of {len(before.cases)} tests pass.")
        for fault in before.faults:
            self._log.note(f"Already broken: {fault.path} {fault.message}")
        await gate.prepare()

    def files(self, attempt: Attempt) -> Files:
        files = {**attempt.code, **attempt.suite}
        setup = self._generated.setup_files(self._original, files, attempt.environment) if self._generated else {}
        return {**files, **setup}

    async def measure(self, attempt: Attempt, seconds: float = 0) -> Strength:
        """Coverage and mutants would mostly be of code that the change did not touch."""
        return Strength()

    def code_faults(self, attempt: Attempt) -> Iterator[str]:
        if attempt.code == self._old_code:
            yield "No code was changed."
        if pytest_setup(attempt.code) != pytest_setup(self._original):
            yield "The project's pytest settings were changed. They decide what is tested, so they must stay."
        yield from self._baseline.losses(attempt.code, attempt.evidence, self._free)

    def annotated(self, report: Report, attempt: Attempt) -> Report:
        """With the old tests that the change has rewritten or removed, and those that could not vouch for it."""
        retired = dict.fromkeys(self._baseline.named_by_tests(attempt.code), "An old test names this file.") | {
            f"{path}::{function}".removesuffix("::"): reason
            for path, function, reason in self.released
            if self._is_rewritten(Place(path, function), {**attempt.code, **attempt.suite})
        }
        remarks = tuple(Remark(id=id_, why=why) for id_, why in retired.items())
        return report.model_copy(update={"retired": remarks, "left_out": self._baseline.left_out, "commands": ()})

    @property
    def _free(self) -> set[Place]:
        return {Place(path, function) for path, function, _ in self.released}

    def _is_rewritten(self, place: Place, files: Files) -> bool:
        old, new = (excerpt(each, [place], with_data=True) for each in (self._old_suite, suite_of(files)))
        if old:
            return old != new
        # A whole file, a doctest, or a test that is inherited or generated.
        is_old = place in self._baseline.places if place.function else place.path in self._original
        return is_old and self._original[place.path] != files.get(place.path)

    async def _examine(self, gate: Gate, files: Files) -> Evidence:
        evidence = await gate.examine(files, doctests=self._baseline.is_all_doctests)
        return self._baseline.sifted(evidence, suite_of(files), self._free)

    def _is_mandatory(self, case: CaseResult) -> bool:
        return place_of(case) in self._baseline.places

    def _lacks_examples(self, attempt: Attempt) -> bool:
        return False

    def _objections(self, attempt: Attempt) -> Iterator[str]:
        yield from super()._objections(attempt)
        yield from forbidden_changes(self._old_suite, attempt.suite, self._free)
        new = Tally.of([case for case in attempt.evidence.cases if not self._is_mandatory(case)])
        if 100 * new.passed < self._threshold * new.counted:
            yield f"{new.passed} of {new.counted} new tests passed; the threshold is {self._threshold:g}%."
        for fault in (fault for fault in self._baseline.evidence.faults if not fault.path):
            yield f"The old tests could not be run before the change: {fault.message}"
        if attempt.unproven:
            yield "Every new test also passes without the change, so none shows that it was made."

    async def _contain(self, attempt: Attempt) -> Attempt:
        if not self._change.is_refactoring and not await self._notices_the_change(attempt):
            attempt = replace(attempt, unproven=tuple(self.spec.requirements))
        return await super()._contain(attempt)

    async def _notices_the_change(self, attempt: Attempt) -> bool:
        """Whether a new or rewritten test that passes now does not on the old code."""
        gate = await self._gate({**attempt.code, **attempt.suite})
        on_old_code = (await gate.run({**self._old_code, **attempt.suite})).cases
        blind = {*map(place_of, on_old_code)} - {place_of(case) for case in on_old_code if not case.passed}
        blind |= self._baseline.places - self._free
        return any(case.passed and case.counted and place_of(case) not in blind for case in attempt.evidence.cases)
