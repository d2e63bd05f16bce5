"""Sets the stage for a run: checks all that can be checked for free, then opens what the roles share."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from pipeline import casting, outfit
from pipeline.runs import Job, Run
from roles.adviser import adviser
from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.concurrency import together
from roles.core.log import Log
from roles.core.model import Model, Stalled
from roles.core.permissions import Permissions
from roles.core.role import Role
from roles.kit import Kit
from roles.models.replay import Replay
from roles.prompts import prompt
from roles.workshop import Workshop
from sandbox.engine import Engine
from sandbox.images import base_image
from validation.imports import Adviser, Hit

T = TypeVar("T", bound=BaseModel)


@dataclass(frozen=True)
class Stage:
    job: Job
    run_id: str
    log: Log
    budget: Budget
    workshop: Workshop
    kit: Kit
    cast: Mapping[str, str]  # the name of each role's model
    models: Mapping[str, Model]

    def agent(self, name: str, role: Role[T], played_by: str) -> Agent[T]:
        """It has nobody to ask, so of the user's rules only those that deny matter."""
        permissions = Permissions(deny=self.job.settings.deny)
        agent = Agent(name, role, self.models[played_by], self.log, self.budget, permissions)
        self.workshop.stack.push_async_exit(agent)
        return agent

    async def turn(self, agent: Agent[T], task: str) -> T | None:
        """None if the agent stalls. The run goes on, and the gate judges whatever it left."""
        try:
            return await agent.run(task)
        except Stalled as reason:
            self.log.note(f"The {agent.name} stopped: {reason}")
            return None


@asynccontextmanager
async def set_stage(job: Job, run: Run) -> AsyncIterator[Stage]:
    settings, log, budget = job.settings, run.log, run.budget
    kit = outfit.kit(settings, job.folder, run.folder, job.recording)
    async with AsyncExitStack() as stack:
        cast = _cast(job, log)
        log.append(job.started(cast))
        engine = await stack.enter_async_context(Engine.connect())
        base, models = await together(base_image(engine, settings.base_image, log.note), _models(job, cast, log))
        packages = outfit.resolver(settings, log.note, _adviser(models["architect"], log, budget))
        workshop = Workshop(run.folder / "work", engine, base, packages, job.recorded_versions, stack)
        yield Stage(job, run.id, log, budget, workshop, kit, cast, models)


def _cast(job: Job, log: Log) -> dict[str, str]:
    if not job.recording:
        return casting.cast(job.settings, log.note)
    log.note("This is a replay: the model's replies are recorded, and everything else happens for real.")
    return dict.fromkeys(casting.chosen(job.settings), "replay")


async def _models(job: Job, cast: Mapping[str, str], log: Log) -> Mapping[str, Model]:
    if job.recording:
        return dict.fromkeys(cast, Replay(job.recording))
    return await casting.open_models(cast, job.settings, log.note)


def _adviser(model: Model, log: Log, budget: Budget) -> Adviser:
    async def advise(module: str, hits: Sequence[Hit]) -> Sequence[str]:
        agent = Agent(f"adviser on {module}", adviser(), model, log, budget)
        try:
            return (await agent.run(prompt("adviser_task", module=module, hits=hits))).distributions
        except Stalled:
            return ()

    return advise
