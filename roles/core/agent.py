"""The loop. A step drains the inbox, calls the model and runs its calls; a turn ends with an accepted answer."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import takewhile
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel

from roles.core.budget import Budget
from roles.core.capability import Capability
from roles.core.concurrency import together
from roles.core.events import Briefed, Event, Replied, Returned, Told
from roles.core.log import Log
from roles.core.model import Call, Model, Overflow, Reply, Stalled
from roles.core.past import Past, Step
from roles.core.permissions import Permissions
from roles.core.role import Prose, Role
from roles.core.session import INTERRUPTED, Session
from roles.core.tool import Effect, Tool, ToolError

T = TypeVar("T", bound=BaseModel)
U = TypeVar("U", bound=BaseModel)

FINISH = "finish"
MAX_SETBACKS = 4  # steps in a row that went wrong
CUT_OFF = "Your reply was cut off at the output limit. Send what is missing in smaller pieces."
NOT_RUN = f"Not run. {CUT_OFF}"
NOT_FINISHED = "Not finished: mend what failed above first."


class Agent(Generic[T]):
    """Use it in `async with` if a capability holds something open.

    `history` resumes a conversation with its next turn. `past` resumes a whole run, in the midst of any turn.
    """

    def __init__(
        self,
        name: str,
        role: Role[T],
        model: Model,
        log: Log,
        budget: Budget,
        permissions: Permissions | None = None,
        history: Sequence[Event] = (),
        past: Past | None = None,
    ) -> None:
        self.name, self.role, self.model, self.log, self.budget = name, role, model, log, budget
        self.permissions = permissions or Permissions()
        self.past = past or Past()
        self.session = Session(name, log, history or self.past.history(name))
        self.inbox: deque[Told] = deque()  # read before the next model call
        self.ancestors: tuple[Agent[Any], ...] = ()
        self._tools: dict[str, Tool[Any]] = {}
        self._opened: AsyncExitStack | None = None
        self._answer: T | None = None
        self._logged = self.past.turns(name)

    def child(self, name: str, role: Role[U]) -> "Agent[U]":
        """A fresh context, on the same budget and with no right that this agent lacks."""
        role = replace(role, grants=replace(role.grants, within=self.role.grants))
        child = Agent(name, role, self.model, self.log, self.budget, self.permissions, past=self.past)
        child.ancestors = (*self.ancestors, self)
        return child

    async def __aenter__(self) -> Self:
        if self._opened is None:
            async with AsyncExitStack() as opened:
                for capability in self.role.capabilities:
                    capability.agent = self
                    opened.push_async_callback(capability.close)
                    await capability.open()
                self._opened = opened.pop_all()
            self._brief()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._opened:
            await self._opened.aclose()

    async def run(self, task: str) -> T:
        """One turn. The agent remembers its earlier ones."""
        await self.__aenter__()
        try:
            return await self._turn(task)
        finally:
            for capability in self.role.capabilities:
                capability.after_turn()

    async def _turn(self, task: str) -> T:
        self._answer, setbacks = None, 0
        if not self._logged:
            self.session.record(Told(text=task))
        logged = deque(self._logged.popleft().steps if self._logged else ())
        for _ in range(self.role.max_steps):
            if self._logged and not logged:  # a later turn follows in the log
                raise Stalled("it gave no answer before the run was resumed")
            async with self.budget.step():
                setback = await (self._redo(logged.popleft(), is_last=not logged) if logged else self._step())
            if self._answer is not None:
                return self._answer
            setbacks = setbacks + 1 if setback else 0
            if setbacks == MAX_SETBACKS:
                raise Stalled(f"{MAX_SETBACKS} replies in a row could not be used. The last: {setback}")
        raise Stalled(f"no answer after {self.role.max_steps} steps")

    async def _redo(self, step: Step, *, is_last: bool) -> str | None:
        """A logged step's effect on the workspace. The model goes on seeing the results that it saw then."""
        for call in _in_order(step.reply):
            tool, result = self._tools.get(call.name), step.results.get(call.id)
            if tool and tool.redone and result and result.text not in (NOT_RUN, NOT_FINISHED):
                await self._dispatch(call)
                if call.name == FINISH:
                    self._answer = tool.parse(call.arguments) if result.ok else None
        if step.reply.calls:
            return await self._run_calls(step.reply, step.results)
        if is_last and self.role.answer is Prose and not step.reply.cut_off:
            self._answer = self.role.answer(text=step.reply.text)
        return "Nothing was done."

    def _brief(self) -> None:
        role = self.role
        tools = [tool for capability in role.capabilities for tool in capability.tools()]
        if role.answer is not Prose:
            tools.append(Tool(FINISH, role.answer, Effect.READ, self._finish, redone=True))
        self._tools = {tool.name: tool for tool in tools}
        instructions = filter(None, (role.prompt, *(capability.instructions() for capability in role.capabilities)))
        offered = tuple(tool.schema for tool in tools if role.grants.permits(tool.effect))
        self.session.record(Briefed(instructions="\n\n".join(instructions), tools=offered))

    async def _step(self) -> str | None:
        """Returns the first thing that went wrong, if any."""
        while self.inbox:
            self.session.record(self.inbox.popleft())
        for capability in self.role.capabilities:
            await capability.before_model()
        reply = await self._ask_model()
        self.budget.charge(reply.usage)
        self.session.record(Replied(reply=reply))
        if reply.calls:
            return await self._run_calls(reply, {})
        try:
            if reply.cut_off or FINISH in self._tools:
                raise ToolError(CUT_OFF if reply.cut_off else f"Nothing was done. Do the work, then call `{FINISH}`.")
            if not self.inbox:  # mail that came meanwhile may change the answer
                await self._finish(self.role.answer(text=reply.text))
        except ToolError as error:
            self.session.record(Told(text=str(error), sender="trivet"))
            return str(error)
        return None

    async def _ask_model(self) -> Reply:
        while True:
            try:
                return await self.model.complete(replace(self.session.request(), example=self.role.example))
            except Overflow:
                if not any([await capability.make_room() for capability in self.role.capabilities]):
                    raise

    async def _run_calls(self, reply: Reply, done: Mapping[str, Returned]) -> str | None:
        # The last call of a cut reply may look whole and still lack its end.
        cut = reply.calls[-1] if reply.cut_off else None
        waiting = [call for call in _in_order(reply) if call.id not in done]
        failures = [result.text for result in done.values() if not result.ok]

        async def answer(call: Call) -> None:
            if call == cut:
                result = _result(call, "", NOT_RUN, ok=False)
            elif call.name == FINISH and failures:
                result = _result(call, "", NOT_FINISHED, ok=False)
            else:
                result = await self._dispatch(call)
            self.session.record(result)
            waiting.remove(call)
            failures.extend(() if result.ok else (result.text,))

        try:
            while waiting:
                await together(*map(answer, list(takewhile(self._is_concurrent, waiting)) or waiting[:1]))
        finally:
            for call in waiting:  # every call gets one result, or no provider would accept the history
                self.session.record(_result(call, "", INTERRUPTED, ok=False))
        return next(iter(failures), None)

    def _is_concurrent(self, call: Call) -> bool:
        return call.name in self._tools and self._tools[call.name].concurrent

    async def _dispatch(self, call: Call) -> Returned:
        """Hard rules, then vetoes, then grants and rules, then the user."""
        subject = ""
        try:
            if not (tool := self._tools.get(call.name)):
                raise ToolError(f"No such tool. There are: {', '.join(self._tools)}.")
            arguments = tool.parse(call.arguments)
            subject = tool.subject(arguments)
            for capability in self._lineage_capabilities():
                capability.check_call(tool, arguments)
            await self.permissions.check(self.name, self.role.grants, tool, arguments)
            result = _result(call, subject, await tool.run(arguments), ok=True)
        except ToolError as error:
            result = _result(call, subject, str(error), ok=False)
        for capability in self.role.capabilities:
            result = await capability.after_call(result)
        return result

    def _lineage_capabilities(self) -> list[Capability]:
        return [capability for agent in (*self.ancestors, self) for capability in agent.role.capabilities]

    async def _finish(self, answer: T) -> str:
        objections = [text for each in self.role.capabilities for text in await each.before_finishing(answer)]
        if objections:
            raise ToolError("Not finished yet:\n" + "\n".join(f"- {text}" for text in objections))
        self._answer = answer
        return "Accepted."


def _in_order(reply: Reply) -> list[Call]:
    return sorted(reply.calls, key=lambda call: call.name == FINISH)


def _result(call: Call, subject: str, text: str, *, ok: bool) -> Returned:
    return Returned(call_id=call.id, caption=f"{call.name} {subject}".strip(), text=text, ok=ok)
