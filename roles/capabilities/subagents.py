"""Hands a task to a child with a fresh context. Explorers only read, side by side; a worker may also write and run."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, create_model

from roles.core.agent import Agent
from roles.core.budget import OutOfBudget
from roles.core.capability import Capability
from roles.core.events import Kept, Returned
from roles.core.jobs import Jobs
from roles.core.model import Stalled
from roles.core.permissions import Grants
from roles.core.role import Prose, Role
from roles.core.tool import Effect, Tool, ToolError
from roles.prompts import prompt

Outfit = Callable[[], Sequence[Capability]]
"""Makes new capabilities for one child."""

KEY = "subagents"
MAX_AT_ONCE = 4
MAX_IN_A_TURN = 12
MAX_STEPS = 40


class Task(BaseModel):
    task: str = Field(min_length=1, description="complete in itself: it sees nothing of this conversation")


class Explore(Task):
    """Have a read-only subagent search the files and report back. Several calls in one reply run side by side."""


class Delegate(Task):
    """Have a subagent with your rights carry out a separate piece of work and report back."""


class Subagents(Capability):
    def __init__(
        self, explorer: Outfit, worker: Outfit | None = None, jobs: Jobs | None = None, depth: int = 1
    ) -> None:
        """With `jobs`, children can run in the background. An agent that is `depth` levels down gets no tools here."""
        self._explorer, self._worker, self._jobs, self._depth = explorer, worker, jobs, depth
        self._places = asyncio.Semaphore(MAX_AT_ONCE)
        self._turns: list[int] = []  # in which each child was started

    async def close(self) -> None:
        if self._jobs:
            await self._jobs.stop_all(self.agent)

    def tools(self) -> Sequence[Tool[Any]]:
        if len(self.agent.ancestors) >= self._depth:
            return ()
        tools = [self._tool("explore", Explore, partial(self._run, "explorer", self._explorer, Grants()))]
        if self._worker:
            run = partial(self._run, "worker", self._worker, self.agent.role.grants)
            tools.append(self._tool("delegate", Delegate, run))
        return tools

    def _tool(self, name: str, task: type[Task], run: Callable[[Task], Any]) -> Tool[Any]:
        background = Field(False, description="return a job id at once")
        in_background = create_model(name, __base__=task, __doc__=task.__doc__, background=(bool, background))
        # Starting a child changes nothing. Each of its own calls is judged when it is made.
        return Tool(name, in_background if self._jobs else task, Effect.READ, run, _title, concurrent=task is Explore)

    async def _run(self, kind: str, outfit: Outfit, grants: Grants, call: Task) -> str:
        role = Role(prompt("subagent", kind=kind), Prose, outfit(), grants, MAX_STEPS)
        child = self.agent.child(self.agent.past.child_on(call.task, self.agent.name) or self._next_name(kind), role)
        work = self._work(child, call.task)
        if self._jobs and getattr(call, "background", False):
            return await self._jobs.start(self.agent, _title(call), work, partial(_progress, child))
        return await work

    def _next_name(self, kind: str) -> str:
        """Numbered in the order of the calls, also across a resume: a replay finds a child's replies by its name."""
        session = self.agent.session
        if self._turns.count(len(session.asked)) == MAX_IN_A_TURN:
            raise ToolError(f"You have started {MAX_IN_A_TURN} subagents in this turn. Do the rest yourself.")
        self._turns.append(len(session.asked))
        number = session.kept.get(KEY, 0) + 1
        session.record(Kept(key=KEY, value=number))
        return f"{self.agent.name}/{kind}-{number}"

    async def _work(self, child: Agent[Prose], task: str) -> str:
        try:
            async with self._places, child:
                return (await child.run(task)).text or "It gave no report."
        except OutOfBudget:
            raise
        except Stalled as reason:
            raise ToolError(f"The subagent stopped: {reason}\n{await _progress(child)}") from reason


def _title(call: Task) -> str:
    return " ".join(call.task.split())[:80]


async def _progress(child: Agent[Prose]) -> str:
    calls = [event for event in child.session.events if isinstance(event, Returned)][-20:]
    lines = (f"- {call.caption[:120]}{'' if call.ok else ' (failed)'}" for call in calls)
    return "\n".join(("Its latest calls:", *lines)) if calls else "It has made no calls."
