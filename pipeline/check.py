"""The gate by itself, on any project."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import BadInput
from pipeline.report import Tally
from pipeline.settings import Settings
from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import base_image
from sandbox.threads import in_thread
from sandbox.workspace import Workspace
from validation.gate import CaseResult, Evidence, Gate, Strength, Verdict, decide
from validation.imports import Dependencies, Resolver

MUTATION_SECONDS = 3.0


@dataclass(frozen=True)
class Checked:
    verdict: Verdict
    evidence: Evidence
    strength: Strength

    @property
    def tests(self) -> Tally:
        return Tally.of(self.evidence.cases)

    @property
    def failing(self) -> list[CaseResult]:
        return [case for case in self.evidence.cases if case.counted and not case.passed]

    @property
    def uncounted(self) -> list[CaseResult]:
        return [case for case in self.evidence.cases if not case.counted]


async def check_project(
    folder: Path, settings: Settings, notify: Callable[[str], None], on_step: Callable[[str], None] = lambda _: None
) -> Checked:
    """`notify` hears what the user should know, and `on_step` how far the work has come."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Pass the folder that holds the project and its tests.")
    files = await in_thread(Workspace(folder, with_fixtures=True).snapshot)
    async with Engine.connect() as engine:
        on_step("Preparing the packages")
        base = await base_image(engine, settings.base_image, notify)
        resolver = Resolver(allow=settings.allow_package, deny=settings.deny_package, notify=notify)
        environment = await Dependencies(engine, base, resolver).for_existing(files)
        # A package that cannot be had matters only if a test needs it, and then that test fails.
        for problem in environment.problems:
            notify(str(problem))
        async with Container.start(engine, environment.image) as box:
            on_step("Running the tests")
            gate = Gate(box)
            evidence = await gate.examine(files)
            verdict = decide(evidence, settings.pass_threshold)
            if not verdict.passed:
                return Checked(verdict, evidence, Strength())
            on_step("Measuring the tests' strength")
            return Checked(verdict, evidence, await gate.measure(files, evidence, MUTATION_SECONDS))
