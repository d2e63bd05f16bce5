"""One job, from its description to the word of its hidden tests. This is all that a worker runs, here or elsewhere."""

import asyncio
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pipeline.batch import hidden
from pipeline.batch.orders import Order
from pipeline.errors import EXPECTED
from pipeline.events import Specified
from pipeline.flow import carry_out
from pipeline.records import Record
from pipeline.report import Report
from pipeline.runs import Job, Run
from roles.core import log
from roles.core.budget import Budget
from roles.models.provider import without_keys

Status = Literal["pass", "fail", "error", "stopped", "waiting"]


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""
    solved: bool | None = None  # None without hidden tests, and until the job is over


async def work(order: Order, record: Record, budget: Budget, listener: log.Listener = lambda event: None) -> Outcome:
    """Goes on from wherever the record's log ends. `budget` is the batch's. Whatever goes wrong is an outcome."""
    try:
        report = record.report
        if not report or report.verdict != "pass":
            report = await _develop(order, record, budget, listener)
        if report.verdict == "fail" and (reason := budget.exhausted):
            return Outcome("stopped", f"For the whole batch, {reason}.")
        if report.verdict in ("pass", "fail"):
            return await _judged(order, record, Outcome(report.verdict, " ".join(report.reasons)))
        return Outcome("error", " ".join(report.reasons))
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        return Outcome("stopped", "Its run was asked to stop.")
    except Exception as error:
        return crashed(error)


def crashed(error: Exception) -> Outcome:
    if isinstance(error, EXPECTED):
        return Outcome("error", without_keys(str(error)))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Outcome("error", without_keys(f"Unexpected {error!r} at {Path(frame.filename).name}:{frame.lineno}."))


async def _develop(order: Order, record: Record, budget: Budget, listener: log.Listener) -> Report:
    problem, settings = order.problem, order.settings
    # Not the user's folder, which may hold the hidden tests, and which a worker elsewhere lacks.
    job = Job(problem.description, settings, problem.tests, folder=record.folder / "nowhere", delivers=False)
    own = Budget(settings.budget_usd, settings.budget_tokens, settings.budget_minutes, within=budget)
    return await carry_out(job, Run(own, [listener], resuming=record.folder))


async def _judged(order: Order, record: Record, outcome: Outcome) -> Outcome:
    if not order.problem.hidden_tests:
        return outcome
    specified, project = log.first(record.log, Specified), record.project()
    if not specified or not project:
        return Outcome(outcome.status, outcome.reason, solved=False)
    failure = await hidden.failure_of(
        hidden.with_alias(project, specified.spec), order.problem.hidden_tests, order.settings
    )
    reason = f"{outcome.reason} Hidden tests: {failure}".strip() if failure else outcome.reason
    return Outcome(outcome.status, reason, solved=not failure)
