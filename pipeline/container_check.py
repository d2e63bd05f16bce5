"""Builds the very Dockerfile that will be delivered, and puts the examples to its image."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from roles.spec import Spec, Use
from roles.workshop import Workshop
from sandbox.errors import BuildFailed
from sandbox.images import Image, build, with_wheels
from sandbox.workspace import Files
from validation.gate.examples import ExampleResult, try_examples
from validation.imports import Environment

_BESIDE_THE_CODE = ("Dockerfile", ".dockerignore", "requirements.txt")


@dataclass(frozen=True)
class Contained:
    answers: Mapping[str, ExampleResult] = field(default_factory=dict)
    build_log: str = ""


class ContainerCheck:
    """The image holds no test, so it can be tried while the tests are being written or run."""

    def __init__(self, workshop: Workshop, spec: Spec) -> None:
        self._workshop, self._spec = workshop, spec
        self._trials: list[tuple[object, asyncio.Task[Contained]]] = []
        self._wanted: set[asyncio.Task[Contained]] = set()
        workshop.stack.push_async_callback(self._close)

    def begin(self, project: Files, environment: Environment, examples: Mapping[str, Use]) -> asyncio.Task[Contained]:
        """One trial serves all who ask for the same image and examples, unless it has been cancelled."""
        package = f"{self._spec.package}/"
        files = {path: text for path, text in project.items() if path.startswith(package) or path in _BESIDE_THE_CODE}
        key = files, dict(examples)
        if not (trial := next((task for known, task in self._trials if known == key and not task.cancelling()), None)):
            self._trials.append((key, trial := asyncio.create_task(self._try(*key, environment))))
        return trial

    async def outcome(self, project: Files, environment: Environment, examples: Mapping[str, Use]) -> Contained:
        self._wanted.add(trial := self.begin(project, environment, examples))
        return await trial

    def call_off(self) -> None:
        """Cancels the trials that nobody waits for."""
        for _, trial in self._trials:
            if trial not in self._wanted and not trial.cancelling():  # a second time would cut its clean-up short
                trial.cancel()

    async def offline_base(self, environment: Environment) -> Image:
        return await with_wheels(self._workshop.engine, self._workshop.base, environment.wheels)

    async def _try(self, files: Files, examples: Mapping[str, Use], environment: Environment) -> Contained:
        engine, spec = self._workshop.engine, self._spec
        try:
            async with build(engine, files, await self.offline_base(environment)) as image:
                answers = await try_examples(engine, image, spec.kind, list(examples.values()), spec.module_names)
        except BuildFailed as failure:
            return Contained(build_log=f"{failure}\n{failure.log}")
        return Contained(dict(zip(examples, answers, strict=True)))

    async def _close(self) -> None:
        self._wanted.clear()
        self.call_off()
        await asyncio.gather(*(trial for _, trial in self._trials), return_exceptions=True)
