"""The loop: call the model, run its calls, and go on until it finishes with an accepted answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pydantic import BaseModel

from roles.core.budget import Budget
from roles.core.capability import Capability
from roles.core.events import Briefed, Replied, Returned, Told
from roles.core.log import Log
from roles.core.model import Call, Model, Reply, Stalled
from roles.core.permissions import Grants
from roles.core.session import Session
from roles.core.tool import Effect, Tool, ToolError

T = TypeVar("T", bound=BaseModel)

FINISH = "finish"
MAX_STEPS = 60
MAX_SETBACKS = 4  # steps in a row that went wrong
CUT_OFF = "Your reply was cut off at the output limit. Send what is missing in smaller pieces."


@dataclass(frozen=True)
class Role(Generic[T]):
    prompt: str
    answer: type[T]  # the arguments of `finish`
    capabilities: Sequence[Capability] = ()
    grants: Grants = field(default_factory=Grants)


class Agent(Generic[T]):
    def __init__(self, name: str, role: Role[T], model: Model, log: Log, budget: Budget) -> None:
        self.name = name
        self._role, self._model, self._budget = role, model, budget
        self._session = Session(name, log)
        self._answer: T | None = None
        tools = [tool for capability in role.capabilities for tool in capability.tools()]
        self._tools = {tool.name: tool for tool in (*tools, Tool(FINISH, role.answer, Effect.READ, self._finish))}
        self._offered = tuple(tool.schema for tool in self._tools.values() if tool.effect in role.grants.effects)

    async def run(self, task: str) -> T:
        """One turn. The agent remembers its earlier ones."""
        if not self._session.events:
            self._session.record(Briefed(instructions=self._role.prompt, tools=self._offered))
        self._session.record(Told(text=task))
        setbacks = 0
        for _ in range(MAX_STEPS):
            async with self._budget.step():
                setback = await self._step()
            if self._answer is not None:
                answer, self._answer = self._answer, None
                return answer
            setbacks = setbacks + 1 if setback else 0
            if setbacks == MAX_SETBACKS:
                raise Stalled(f"{MAX_SETBACKS} replies in a row could not be used. The last: {setback}")
        raise Stalled(f"no answer after {MAX_STEPS} steps")

    async def _step(self) -> str | None:
        """Returns the first thing that went wrong, if any."""
        for capability in self._role.capabilities:
            await capability.before_model(self._session)
        reply = await self._model.complete(self._session.request())
        self._budget.charge(reply.usage)
        self._session.record(Replied(reply=reply))
        if reply.calls:
            return await self._run_calls(reply)
        setback = CUT_OFF if reply.cut_off else f"Nothing was done. Do the work, then call `{FINISH}`."
        self._session.record(Told(text=setback))
        return setback

    async def _run_calls(self, reply: Reply) -> str | None:
        # The last call of a cut reply may look whole and still lack its end.
        cut = reply.calls[-1] if reply.cut_off else None
        waiting = sorted(reply.calls, key=lambda call: call.name == FINISH)
        setback = None
        try:
            while waiting:
                call = waiting[0]
                if call == cut:
                    result = _failure(call, f"Not run. {CUT_OFF}")
                elif call.name == FINISH and setback:
                    result = _failure(call, "Not finished: mend what failed above first.")
                else:
                    result = await self._dispatch(call)
                self._session.record(result)
                waiting.pop(0)
                setback = setback or (None if result.ok else result.text)
        finally:
            for call in waiting:  # every call gets one result, or no provider would accept the history
                self._session.record(_failure(call, "Interrupted."))
        return setback

    async def _dispatch(self, call: Call) -> Returned:
        subject = ""
        try:
            if not (tool := self._tools.get(call.name)):
                raise ToolError(f"No such tool. There are: {', '.join(tool.name for tool in self._offered)}.")
            arguments = tool.parse(call.arguments)
            subject = tool.subject(arguments)
            self._role.grants.check(tool.effect, subject)
            text = await tool.run(arguments)
        except ToolError as error:
            return _failure(call, str(error), subject)
        return Returned(call_id=call.id, caption=f"{call.name} {subject}".strip(), text=text, ok=True)

    async def _finish(self, answer: T) -> str:
        objections = [text for each in self._role.capabilities for text in await each.before_finishing(answer)]
        if objections:
            raise ToolError("Not finished yet:\n" + "\n".join(f"- {text}" for text in objections))
        self._answer = answer
        return "Accepted."


def _failure(call: Call, text: str, subject: str = "") -> Returned:
    return Returned(call_id=call.id, caption=f"{call.name} {subject}".strip(), text=text, ok=False)
