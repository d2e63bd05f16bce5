"""Sets the stage for a run: checks all that can be checked for free, then opens what the roles share."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from pipeline import casting, outfit
from pipeline.events import Judged
from pipeline.revision.ignored import ignoring
from pipeline.runs import Job, Run
from roles.adviser import adviser
from roles.core.agent import Agent
from roles.core.budget import Budget, OutOfBudget
from roles.core.concurrency import together
from roles.core.events import Event
from roles.core.log import Log
from roles.core.model import Model, Stalled
from roles.core.past import Past
from roles.core.permissions import Permissions
from roles.core.role import Role
from roles.kit import Kit
from roles.models.replay import Replay
from roles.prompts import prompt
from roles.workshop import Workshop
from sandbox.engine import Engine
from sandbox.images import base_image
from sandbox.workspace import NOTHING
from validation.imports import Adviser, Hit

T = TypeVar("T", bound=BaseModel)
E = TypeVar("E", bound=Event)

MAX_QUOTED = 60_000  # bytes, and no more than a window has tokens, which is about a quarter of it


@dataclass(frozen=True)
class Stage:
    job: Job
    run: Run
    workshop: Workshop
    kit: Kit
    cast: Mapping[str, str]  # the name of each role's model
    models: Mapping[str, Model]

    @property
    def log(self) -> Log:
        return self.run.log

    @property
    def budget(self) -> Budget:
        return self.run.budget

    def logged(self, kind: type[E]) -> list[E]:
        """From before the run was resumed."""
        return [event for event in self.run.past.events if isinstance(event, kind)]

    def earlier(self, kind: type[E]) -> list[E]:
        """The same, after those of the run that is being replayed."""
        return [*(event for event in self.job.recording if isinstance(event, kind)), *self.logged(kind)]

    def quoted(self, role: str, *paths: str) -> dict[str, str]:
        """Those of the user's files that fit into a task, which saves the role a step."""
        quoted, room = {}, min(self.models[role].window, MAX_QUOTED)
        for path in dict.fromkeys(paths):
            if 0 < len(content := self.job.original.get(path, b"")) <= room:
                quoted[path], room = content.decode(errors="replace"), room - len(content)
        return quoted

    def agent(self, name: str, role: Role[T], played_by: str) -> Agent[T]:
        """It has nobody to ask, so of the user's rules only those that deny matter."""
        permissions = Permissions(deny=self.job.settings.deny)
        agent = Agent(name, role, self.models[played_by], self.log, self.budget, permissions, past=self.run.past)
        self.workshop.stack.push_async_exit(agent)
        return agent

    async def turn(self, agent: Agent[T], task: str) -> T | None:
        """None if the agent stalls. The run goes on, and the gate judges whatever it left."""
        try:
            if reason := self.budget.exhausted:  # a turn that is merely begun would stand in the way of a resumed run
                raise OutOfBudget(reason)
            return await agent.run(task)
        except Stalled as reason:
            self.log.note(f"The {agent.name} stopped: {reason}")
            return None


@asynccontextmanager
async def set_stage(job: Job, run: Run) -> AsyncIterator[Stage]:
    settings, log = job.settings, run.log
    ignored = ignoring(job.folder) if job.original else NOTHING
    kit = outfit.kit(settings, job.folder, run.folder, job.recording, ignored)
    async with AsyncExitStack() as stack:
        cast = _cast(job, log)
        run.start(job, cast)
        engine = await stack.enter_async_context(Engine.connect())
        base, models = await together(base_image(engine, settings.base_image, log.note), _models(job, cast, run))
        packages = outfit.resolver(settings, log.note, _adviser(models["architect"], run))
        judged = (event for event in (*job.recording, *run.past.events) if isinstance(event, Judged))
        versions = {name: version for event in judged for name, version in event.versions.items()}
        workshop = Workshop(run.work, engine, base, packages, versions, stack, job.original, ignored)
        yield Stage(job, run, workshop, kit, cast, models)


def _cast(job: Job, log: Log) -> dict[str, str]:
    if not job.recording:
        return casting.cast(job.settings, log.note)
    log.note("This is a replay: the model's replies are recorded, and everything else happens for real.")
    return dict.fromkeys(casting.chosen(job.settings), "replay")


async def _models(job: Job, cast: Mapping[str, str], run: Run) -> Mapping[str, Model]:
    if job.recording:
        return dict.fromkeys(cast, Replay(job.recording, run.past.events))
    return await casting.open_models(cast, job.settings, run.log.note)


def _adviser(model: Model, run: Run) -> Adviser:
    past = Past(run.past.events)  # no checkpoint holds its answers

    async def advise(module: str, hits: Sequence[Hit]) -> Sequence[str]:
        agent = Agent(f"adviser on {module}", adviser(), model, run.log, run.budget, past=past)
        try:
            return (await agent.run(prompt("adviser_task", module=module, hits=hits))).distributions
        except Stalled:
            return ()

    return advise
