"""A teammate: an agent whose turns are the board's tasks and its own mail."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from roles.capabilities.team.sharing import Hold, Sharing
from roles.core.agent import Agent
from roles.core.capability import Capability
from roles.core.events import Kept
from roles.core.role import Role
from roles.core.tool import Effect, Tool, ToolError
from roles.prompts import prompt
from roles.team import Board, Task, serve
from roles.team.mail import Kind, Mailbox, Text

KEY = "teammate"
MAX_SENT = 30  # from one task to the next, or two polite teammates would thank each other until the budget is spent
_ANSWERS = (Kind.PLAN_APPROVAL, Kind.PLAN_REJECTION, Kind.SHUTDOWN_REQUEST)


class Outcome(BaseModel):
    """End your turn."""

    done: bool = Field(description="false if you could not do the task")
    report: Text = Field(description="short: what you changed and checked, or what stopped you")


class Send(BaseModel):
    """Send a message, which is read before the recipient's next step."""

    to: str = Field(description="a name, or * for all")
    text: Text


class Plan(BaseModel):
    """Put your plan for this task to the lead, and wait for the verdict."""

    plan: Text


class Teammate(Capability):
    def __init__(self, board: Board, mailbox: Mailbox, holds: dict[str, Hold], *, plans_first: bool) -> None:
        self.name = mailbox.name
        self.awaits_verdict = False
        self._board, self._mailbox, self._plans_first = board, mailbox, plans_first
        self._sharing = Sharing(self.name, holds)
        self._is_approved = self._is_dismissed = False
        self._sent = 0

    async def live(self, lead: Agent[Any], brief: str, outfit: Sequence[Capability]) -> None:
        identity = prompt("teammate", name=self.name, lead=lead.name, brief=brief, plans_first=self._plans_first)
        role = Role(identity, Outcome, (self, self._sharing, *outfit), lead.role.grants)
        async with lead.child(f"{lead.name}/team/{self.name}", role):
            await serve(self.name, self._board, self._work, self)

    def is_dismissed(self) -> bool:
        self._is_dismissed |= any(each.kind is Kind.SHUTDOWN_REQUEST for each in self._mailbox.unread())
        return self._is_dismissed

    async def read(self) -> bool:
        if not self._mailbox.unread():
            return False
        await self._turn(None)
        return True

    def tools(self) -> Sequence[Tool[Any]]:
        send = Tool("send", Send, Effect.READ, self._send, lambda call: call.to)
        return (send, Tool("submit_plan", Plan, Effect.READ, self._submit)) if self._plans_first else (send,)

    async def before_model(self) -> None:
        self.is_dismissed()  # noticed while the request is still unread
        self._mailbox.deliver(self.agent)

    def check_call(self, tool: Tool[Any], arguments: BaseModel) -> None:
        if self._plans_first and not self._is_approved and tool.effect is not Effect.READ:
            raise ToolError("You can only read until the lead approves your plan. Call `submit_plan`.")

    async def _work(self, task: Task) -> None:
        self._sent = 0
        outcome = await self._turn(task)
        if outcome.done:
            self._board.complete(task, outcome.report)
            return
        self._mailbox.send(self._mailbox.lead, f"I could not do task {task.id}. {outcome.report}")
        if self.is_dismissed():  # it was cut short, which says nothing against the task
            self._board.release(self.name)
        else:
            self._board.fail(task, outcome.report)

    async def _turn(self, task: Task | None) -> Outcome:
        self._is_approved = False
        now = f"Your task is {task.id}: {task.title}" if task else "You have no task, only mail to deal with."
        reminder = f"You are {self.name}. Your earlier tasks are over. {now}"
        self.agent.session.record(Kept(key=KEY, value=task and task.id, reminder=reminder))
        others = [name for name in self._board.members() if name != self.name]
        try:
            outcome: Outcome = await self.agent.run(prompt("teammate_task", task=task, others=others))
        finally:
            self._sharing.let_go()
        return outcome

    async def _send(self, call: Send) -> str:
        self._sent += 1
        if self._sent > MAX_SENT:
            raise ToolError(f"Not sent: the limit is {MAX_SENT} messages for each task. Go on without.")
        return f"Sent to {', '.join(self._mailbox.send(call.to, call.text))}."

    async def _submit(self, call: Plan) -> str:
        if self._is_approved:
            return "Your plan for this task is approved already."
        if not self.is_dismissed():
            old = self._mailbox.unread()
            self._mailbox.send(self._mailbox.lead, call.plan, Kind.PLAN_REQUEST)
            self.awaits_verdict = True
            while not (answers := [new for new in self._mailbox.unread() if new.kind in _ANSWERS and new not in old]):
                await self._board.store.changed()
            self._is_approved = answers[0].kind is Kind.PLAN_APPROVAL
        if self._is_approved:
            return "Approved. Carry it out."
        return "Not approved. The lead's mail says why."
