"""Plan mode: the agent and its children can only read, until the user approves a plan."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from roles.core.capability import Capability, Command
from roles.core.events import Kept, Told
from roles.core.permissions import Question
from roles.core.tool import Effect, Tool, ToolError

KEY = "plan_mode"
READING = (Effect.READ, Effect.NETWORK)  # a tool that changes something elsewhere has the effect EXEC
BEGUN = "Plan mode is on: you can only read. Study the task, then call `submit_plan` with the steps and the files."


class Plan(BaseModel):
    """Only in plan mode: put your plan to the user. Their approval ends plan mode."""

    plan: str = Field(min_length=1, description="Markdown")


class PlanMode(Capability):
    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("submit_plan", Plan, Effect.READ, self._submit),)

    def commands(self) -> Sequence[Command]:
        return (Command("plan", "Only read until you approve a plan. `/plan off` leaves plan mode.", self._switch),)

    def check_call(self, tool: Tool[Any], arguments: BaseModel) -> None:
        if self._is_on and tool.effect not in READING:
            raise ToolError("Plan mode is on, so you can only read until the user approves a plan.")

    @property
    def _is_on(self) -> bool:
        return bool(self.agent.session.kept.get(KEY))

    async def _switch(self, text: str) -> str:
        if text.strip() not in ("", "on", "off"):
            return "Use /plan or /plan off, and then send your request as a message of its own."
        is_on = text.strip() != "off"
        if is_on != self._is_on:
            self.agent.session.record(Kept(key=KEY, value=is_on, reminder=BEGUN if is_on else ""))
            self.agent.session.record(Told(text=BEGUN if is_on else "The user ended plan mode.", sender="trivet"))
        return "Plan mode is on: only reading, until you approve a plan." if is_on else "Plan mode is off."

    async def _submit(self, call: Plan) -> str:
        if not self._is_on:
            raise ToolError("Plan mode is off. Just do the work.")
        await self.agent.permissions.confirm(Question(self.agent.name, "carry out this plan", call.plan))
        self.agent.session.record(Kept(key=KEY, value=False, reminder=f"The plan that the user approved:\n{call.plan}"))
        return "Approved, and plan mode is off. Carry the plan out."
