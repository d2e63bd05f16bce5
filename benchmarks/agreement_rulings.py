"""The arbiter and the oracle on recorded tasks: at most one request to each for a task, all sent at once."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from agreement_tasks import Measurement, Task, in_sandbox, run_suite
from pydantic import BaseModel

from roles.arbiter import arbiter
from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.log import Log
from roles.core.model import Model, Reply, Request, Stalled
from roles.core.role import Role
from roles.oracle import as_tests, oracle
from roles.prompts import prompt
from roles.suite import Place, excerpt
from sandbox.container import Container
from validation.agreement import disagreements, suspects
from validation.gate import decide

T = TypeVar("T", bound=BaseModel)

CLAIM = "Every one of several independent solutions fails each of these tests. Uphold this if any of them is wrong."


class Resumed:
    """A recording as far as it goes, and then a live model."""

    def __init__(self, recording: Model, live: Model) -> None:
        self.window = live.window
        self._recording, self._live = recording, live

    async def complete(self, request: Request) -> Reply:
        try:
            return await self._recording.complete(request)
        except Stalled:
            return await self._live.complete(request)


class Court:
    def __init__(self, model: Model, log: Log) -> None:
        self.budget = Budget()
        self.requests = 0
        self._model, self._log = model, log

    async def withdrawn(self, task: Task, found: Measurement) -> set[str]:
        """A task's suspects stand or fall together, as the cases of one parametrized test do."""
        if not (cases := suspects(found.evidence)):
            return set()
        exhibit = excerpt(task.suite, {Place(case.path, case.function) for case in cases}, with_data=True)
        subject = ", ".join(case.function for case in cases)
        ruling = await self._ask("arbiter", arbiter(), task, subject=subject, exhibit=exhibit, claim=CLAIM)
        return {case.id for case in cases} if ruling and ruling.is_wrong else set()

    async def new_tests(self, task: Task, found: Measurement) -> bytes:
        if not (asked := disagreements(found.probe)):
            return b""
        answer = await self._ask("oracle", oracle(task.spec), task, disagreements=asked)
        return as_tests(answer.rulings, asked, task.spec) if answer else b""

    async def _ask(self, name: str, role: Role[T], task: Task, **values: object) -> T | None:
        self.requests += 1
        try:
            async with Agent(f"{name} on {task.task}", role, self._model, self._log, self.budget) as agent:
                return await agent.run(prompt(f"{name}_task", description=task.description, spec=task.spec, **values))
        except Stalled as reason:
            self._log.note(f"The {name} gave no ruling on {task.task}: {reason}")
            return None


async def accepted_after_rulings(
    tasks: Sequence[Task], found: Sequence[Measurement], model: Model, log: Log
) -> list[list[int]]:
    """For each task, the candidates that pass all the tests which stand, and all those made from rulings."""
    court = Court(model, log)
    withdrawn, new_tests = await asyncio.gather(
        asyncio.gather(*map(court.withdrawn, tasks, found)), asyncio.gather(*map(court.new_tests, tasks, found))
    )
    spent = court.budget.spent
    log.note(f"{court.requests} requests, {spent.tokens:,} tokens, cost {spent.price}.")
    accepted = [
        [
            candidate
            for candidate, evidence in enumerate(each.evidence)
            if not evidence.faults and all(case.passed or case.id in gone for case in evidence.cases)
        ]
        for each, gone in zip(found, withdrawn, strict=True)
    ]

    async def sift(box: Container, number: int) -> None:
        candidates = [tasks[number].candidates[place] for place in accepted[number]]
        evidence = await run_suite(box, candidates, {"tests/test_rulings.py": new_tests[number]})
        accepted[number] = [
            place for place, each in zip(accepted[number], evidence, strict=True) if decide(each, 100).passed
        ]

    await in_sandbox([number for number, tests in enumerate(new_tests) if tests], sift)
    return accepted
