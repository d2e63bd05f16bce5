"""Lets the assistant make a schedule, which the user approves whole."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from pipeline.errors import EXPECTED
from pipeline.schedules.results import overview
from pipeline.schedules.schedule import Kind, Schedule
from pipeline.schedules.store import Store
from pipeline.schedules.timing import Timing
from pipeline.schedules.work import check_folder
from roles.core.capability import Capability, Command
from roles.core.tool import Effect, Tool, ToolError
from sandbox.workspace import Workspace


class Plan(BaseModel):
    """Have work done in this folder regularly, each time in a fresh session. This asks the user to confirm it."""

    name: str
    when: str = Field(description="30m, 6h, 1d, or cron in local time")
    kind: Kind = Field(description="a heartbeat reports only trouble; a check runs the tests on the newest packages")
    text: str = Field("", description="a task, complete in itself; or the path of a heartbeat's checklist")
    allow: list[str] = Field([], description="rights beyond reading, such as shell(pytest *), write(docs/*), network")
    telegram: bool = Field(False, description="send the results there")


@dataclass
class Scheduling(Capability):
    workspace: Workspace

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("schedule", Plan, Effect.PERSIST, self._add, lambda call: call.name, self._preview),)

    def commands(self) -> Sequence[Command]:
        return (Command("schedules", "List the schedules. `/schedules remove NAME` removes one.", self._command),)

    def _schedule(self, call: Plan) -> Schedule:
        """Both what is shown and what is stored."""
        timing = Timing.of(call.when, None, time.time())
        schedule = Schedule.of(self.workspace.root, timing=timing, **call.model_dump(exclude={"when"}))
        check_folder(schedule, self.workspace)
        return schedule

    def _preview(self, call: Plan) -> str:
        with _as_tool_error():
            return self._schedule(call).describe()

    async def _add(self, call: Plan) -> str:
        with _as_tool_error():
            return Store().add(self._schedule(call)).outlook

    async def _command(self, line: str) -> str:
        store = Store()
        match line.split():
            case []:
                return overview(store.entries())
            case ["remove", name]:
                store.remove(name)
                return f"Removed {name}."
        return "Use /schedules, or /schedules remove NAME."


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except EXPECTED as error:
        raise ToolError(str(error)) from error
