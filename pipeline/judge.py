"""Judges code against the run's own copy of the tests, in a container where no role has been."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pipeline import project
from pipeline.container_check import ContainerCheck
from pipeline.disclosure import Disclosure
from pipeline.events import Checkpoint, Judged, Standing, as_files, as_text
from pipeline.stage import Stage
from pipeline.user_examples import doctests
from roles.core.concurrency import together
from roles.spec import Spec, Use
from roles.suite import USER_TESTS, Flaw, Place, tests_in
from sandbox.images import prebuild
from sandbox.workspace import Files, differing
from validation.gate import CaseResult, Evidence, Gate, Strength, Verdict, decide
from validation.gate.examples import ExampleResult
from validation.imports import Environment, Problem

MUTATION_SECONDS = 2.0


@dataclass(frozen=True)
class Attempt:
    code: Files
    suite: Files
    examples: Mapping[str, Use]
    environment: Environment
    evidence: Evidence
    problems: tuple[Problem, ...]
    verdict: Verdict = field(default_factory=lambda: Verdict(passed=False, score=0))
    build_log: str = ""  # of a Dockerfile that did not build
    answers: Mapping[str, ExampleResult] = field(default_factory=dict)  # empty until the tests are met
    strength: Strength | None = None
    unproven: tuple[str, ...] = ()  # requirements of a change whose tests would pass without it

    @property
    def rank(self) -> tuple[bool, float, int, int]:
        answered = sum(answer.passed for answer in self.answers.values())
        return self.verdict.passed, self.verdict.score, answered, -len(self.verdict.reasons)


def is_users(case: CaseResult) -> bool:
    return case.path.startswith(USER_TESTS)


class Judge:
    def __init__(self, stage: Stage, spec: Spec) -> None:
        self.spec = spec
        self.suite: Files = stage.job.user_tests
        self.disclosure = Disclosure()
        self.released: list[Flaw] = []  # the tests that the tester has been let to change
        self.iterations = 0
        given = doctests(stage.job.description) if spec.kind == "library" else []
        others = [each for each in spec.examples if each.input not in {example.input for example in given}]
        self.examples = {f"E{number}": example for number, example in enumerate((*given, *others), 1)}
        self._workshop, self._threshold = stage.workshop, stage.job.settings.pass_threshold
        self._log = stage.log
        self.container, self.has_container = ContainerCheck(stage.workshop, spec), True
        self._desk = stage.workshop.desk("gate")
        self._first_tests: set[Place] = set()
        self._attempts: list[Attempt] = []  # the latest first
        self._gates: dict[str, Gate] = {}

    def accept(self, suite: Files) -> None:
        self.suite = {**suite, **{path: text for path, text in self.suite.items() if path.startswith(USER_TESTS)}}
        self._first_tests = self._first_tests or set(tests_in(suite))

    def release(self, flaws: Sequence[Flaw]) -> None:
        self.released += flaws
        self._attempts = [] if flaws else self._attempts  # their verdicts may have rested on those tests
        self.disclosure.forget([Place(flaw.path, flaw.function) for flaw in flaws])

    async def prepare(self) -> None:
        """Get the packages, the container and the image's first layers ready while the model writes."""
        environment = await self._workshop.environment({})

        async def first_layers() -> None:
            files = project.setup_files(self.spec, environment, self._workshop.base)
            await prebuild(self._workshop.engine, files, await self.container.offline_base(environment))

        await together((await self._gate({})).prepare(), first_layers())

    def files(self, attempt: Attempt) -> Files:
        setup = project.setup_files(self.spec, attempt.environment, self._workshop.base)
        packages = [self.spec.package]
        if any(path.startswith(USER_TESTS) for path in attempt.suite):
            packages.append("tests")  # or two test files of one name would clash
        return {**{f"{name}/__init__.py": b"" for name in packages}, **attempt.code, **attempt.suite, **setup}

    async def foresee(self, code: Files) -> None:
        """Start on the container, which needs no tests."""
        if self.has_container:
            environment = await self._workshop.environment({**code, **self.suite})
            attempt = Attempt(code, self.suite, self.examples, environment, Evidence(), ())
            self.container.begin(self.files(attempt), environment, self.examples)

    async def assess(self, code: Files) -> Attempt:
        """The tests, and if they are met, the container. Costs nothing for code that has been through both."""
        if not self._known(code):
            await self.foresee(code)
        attempt = await self.test(code)
        if attempt.verdict.passed and attempt.strength is None:
            contained, strength = await together(self._contain(attempt), self.measure(attempt))
            attempt = self._decided(replace(contained, strength=strength))
            self._attempts.insert(0, attempt)
        self.container.call_off()
        return attempt

    async def test(self, code: Files) -> Attempt:
        """The tests alone, so its verdict is not yet final."""
        if known := self._known(code):
            return known
        sources = {**code, **self.suite}
        environment = await self._workshop.environment(sources)
        problems = await self._desk.import_problems(sources)
        attempt = Attempt(code, self.suite, dict(self.examples), environment, Evidence(), problems)
        evidence = await self._examine(await self._gate(sources), self.files(attempt))
        self._attempts.insert(0, self._decided(replace(attempt, evidence=evidence)))
        return self._attempts[0]

    async def stand_by(self, attempt: Attempt) -> None:
        """Have pytest loaded for the next attempt."""
        await (await self._gate({**attempt.code, **attempt.suite})).prepare()

    def announce(self, attempt: Attempt, standing: Standing | None) -> None:
        """End an iteration with this attempt. With a `standing`, the run can be resumed from here."""
        self.iterations += 1
        checkpoint = standing and Checkpoint(
            standing=standing,
            code=tuple(attempt.code),
            suite=tuple(attempt.suite),
            examples=dict(attempt.examples),
            first_tests=tuple(self._first_tests),
            released=tuple(self.released),
            shown=tuple(self.disclosure.shown.values()),
            held=tuple(self.disclosure.held.values()),
        )
        self._log.append(
            Judged(
                iteration=self.iterations,
                verdict=attempt.verdict,
                evidence=attempt.evidence,
                examples=dict(attempt.answers),
                versions=dict(attempt.environment.versions),
                files=as_text(differing({**attempt.code, **attempt.suite}, self._workshop.original)),
                checkpoint=checkpoint,
            )
        )

    def restore(self, judged: Judged, checkpoint: Checkpoint) -> Files:
        """Gives the code, which has yet to be judged again: no verdict is taken over from a log."""
        files = {**self._workshop.original, **as_files(judged.files)}
        self.suite = {path: files[path] for path in checkpoint.suite}
        self.iterations, self.examples = judged.iteration, dict(checkpoint.examples)
        self._first_tests, self.released = set(checkpoint.first_tests), list(checkpoint.released)
        self.disclosure = Disclosure(checkpoint.shown, checkpoint.held)
        return {path: files[path] for path in checkpoint.code}

    async def measure(self, attempt: Attempt, seconds: float = MUTATION_SECONDS) -> Strength:
        gate = await self._gate({**attempt.code, **attempt.suite})
        return await gate.measure(self.files(attempt), attempt.evidence, seconds)

    async def _gate(self, sources: Files) -> Gate:
        box = await self._desk.container(sources)
        return self._gates.setdefault(box.id, Gate(box))

    def _known(self, code: Files) -> Attempt | None:
        asked = code, self.suite, self.examples
        return next((each for each in self._attempts if (each.code, each.suite, each.examples) == asked), None)

    async def _contain(self, attempt: Attempt) -> Attempt:
        if not self.has_container:
            return attempt
        contained = await self.container.outcome(self.files(attempt), attempt.environment, attempt.examples)
        return replace(attempt, answers=contained.answers, build_log=contained.build_log)

    def _decided(self, attempt: Attempt) -> Attempt:
        objections = list(self._objections(attempt))
        verdict = decide(
            attempt.evidence, self._threshold, list(self.spec.requirements), self._is_mandatory, objections
        )
        return replace(attempt, verdict=verdict)

    async def _examine(self, gate: Gate, files: Files) -> Evidence:
        return await gate.examine(files)

    def _is_mandatory(self, case: CaseResult) -> bool:
        return is_users(case)

    def _lacks_examples(self, attempt: Attempt) -> bool:
        return not attempt.examples

    def code_faults(self, attempt: Attempt) -> Iterable[str]:
        """What is wrong with the code, that no test shows."""
        return ()

    def _objections(self, attempt: Attempt) -> Iterator[str]:
        yield from map(str, attempt.problems)
        yield from self.code_faults(attempt)
        for requirement in self.disclosure.fitted(attempt.evidence):
            yield f"{requirement} now passes the tests that the engineer was shown, but fails one that was held back."
        counted = [case for case in attempt.evidence.cases if case.counted]
        first = [case for case in counted if (case.path, case.function) in self._first_tests]
        if 0 < len(first) < len(counted) and 100 * sum(case.passed for case in first) < self._threshold * len(first):
            yield "The tester's first suite is under the threshold; other tests cannot make up for it."
        if attempt.build_log:
            yield f"The Dockerfile did not build: {attempt.build_log.splitlines()[0]}"
        if self._lacks_examples(attempt):
            yield "No example is left to show that the container works."
        for name, answer in attempt.answers.items():
            if not answer.passed:
                yield f"Example {name} ({answer.example.input}) fails in the container: {answer.actual}"
