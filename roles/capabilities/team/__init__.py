"""Lets an agent lead a team. A team lasts no longer than the lead's turn, so its budget and `/undo` cover it."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field

from roles.capabilities.team.sharing import Hold
from roles.capabilities.team.teammate import Teammate
from roles.core.capability import Capability, Command
from roles.core.events import Kept
from roles.core.tool import Effect, Tool, ToolError
from roles.team import Board, Task
from roles.team.mail import EVERYONE, Kind, Mailbox, Text, quoted

KEY = "team"
MAX_AT_ONCE = 16
MAX_IN_A_TURN = 48
MAX_REPORTS = 8  # in one result of `wait`
MAX_BRIEF = 400  # characters of each
AT_WORK = "at work"
_NAME = re.compile(r"[A-Za-z][\w-]{0,19}", re.ASCII)
_RESERVED = ("user", "trivet", "system", "lead")


class Order(BaseModel):
    """For large work with separate parts: create `tasks`, spawn teammates, who claim them, then wait for news."""

    action: Literal["spawn", "send", "wait", "approve", "reject", "shutdown"]
    name: str = Field("", description="* sends to or shuts down all")
    text: Text = ""
    plans_first: bool = False


class Team(Capability):
    """List it before others that judge an answer."""

    def __init__(self, board: Board, outfit: Callable[[], Sequence[Capability]]) -> None:
        """`outfit` makes new capabilities for one teammate."""
        self._board, self._outfit = board, outfit
        self._running: dict[asyncio.Task[None], Teammate] = {}
        self._holds: dict[str, Hold] = {}
        self._orders_given = asyncio.Event()
        self._spawned: list[int] = []  # the turn of each
        self._reported: set[Task] = set()
        self._has_news = False

    async def open(self) -> None:
        self._mailbox = self._mailbox_of(self.agent.name)
        self._reported = set(self._ended())
        for name in sorted({*self._board.members(), *_at_work(self._fates)}):  # left by a process that was killed
            self._board.release(name, died=True)
            self._see_off(name, "died with Trivet's process", Kind.DEPARTURE)

    async def close(self) -> None:
        self._stop()
        if self._running:
            await asyncio.wait(self._running)

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("team", Order, Effect.READ, self._order, lambda call: f"{call.action} {call.name}".strip()),)

    def commands(self) -> Sequence[Command]:
        return (Command("team", "List the teammates, and what became of each.", self._show),)

    async def before_model(self) -> None:
        self._orders_given.set()
        self._mailbox.deliver(self.agent)

    async def before_finishing(self, answer: Any) -> Sequence[str]:
        if self._has_news or self._mailbox.unread():
            # Raised, and not returned, so that no reviewer is paid to read work that is half done.
            news = await self._wait()
            advice = "Deal with it, then call `team` with `wait`" if self._running else "Read it, then answer again"
            raise ToolError(f"Not finished yet: there is news of your team. {advice}.\n{news}")
        return ()

    def after_turn(self) -> None:
        self._stop()

    async def _order(self, call: Order) -> str:
        match call.action:
            case "spawn":
                return self._spawn(call)
            case "wait":
                return await self._wait()
            case "send":
                if not call.text:
                    raise ToolError("Give the message as `text`.")
                return f"Sent to {', '.join(self._mailbox.send(call.name, call.text))}."
            case "shutdown":
                asked = self._mailbox.send(call.name, call.text, Kind.SHUTDOWN_REQUEST)
                for mate in self._running.values():
                    mate.awaits_verdict &= call.name not in (EVERYONE, mate.name)
                return f"Asked {', '.join(asked)} to end or hand back their task, and leave."
            case "approve" | "reject":
                if not (planner := next((each for each in self._planners() if each.name == call.name), None)):
                    raise ToolError(f"No plan from {call.name!r} awaits a verdict.")
                verdict = Kind.PLAN_APPROVAL if call.action == "approve" else Kind.PLAN_REJECTION
                self._mailbox.send(call.name, call.text, verdict)
                planner.awaits_verdict = False
                return f"Sent the {verdict} to {call.name}."

    def _spawn(self, call: Order) -> str:
        name, turn = call.name, len(self.agent.session.asked)
        if not _NAME.fullmatch(name) or name.lower() in (*_RESERVED, self.agent.name):
            raise ToolError(f"Give a `name` of up to 20 letters, digits and hyphens, and not {', '.join(_RESERVED)}.")
        if any(mate.name == name for mate in self._running.values()):
            raise ToolError(f"{name} is here already.")
        if len(self._running) == MAX_AT_ONCE or self._spawned.count(turn) == MAX_IN_A_TURN:
            raise ToolError(f"The limit is {MAX_AT_ONCE} teammates at once, and {MAX_IN_A_TURN} in a turn.")
        self._spawned.append(turn)
        self._orders_given.clear()
        self._board.join(name)
        mate = Teammate(self._board, self._mailbox_of(name), self._holds, plans_first=call.plans_first)
        life = asyncio.create_task(self._live(mate, call.text))
        life.add_done_callback(partial(self._on_leaving, mate))
        self._running[life], self._has_news = mate, True
        self._keep(name, AT_WORK)
        return f"Spawned {name}, who takes free tasks and leaves when there are none."

    async def _live(self, mate: Teammate, brief: str) -> None:
        await self._orders_given.wait()  # the rest of the lead's reply may hold its tasks, and those it depends on
        await mate.live(self.agent, brief, self._outfit())

    def _on_leaving(self, mate: Teammate, life: asyncio.Task[None]) -> None:
        del self._running[life]
        self._board.release(mate.name)  # it may have ended before it began to serve
        if life.cancelled():
            self._see_off(mate.name, "stopped, since the turn was cut short", Kind.DEPARTURE)
        elif error := life.exception():
            reason = _brief(f"{type(error).__name__}: {error}")
            self._see_off(mate.name, f"died ({reason})", Kind.DEPARTURE)
        elif mate.is_dismissed():
            self._see_off(mate.name, "shut down as asked", Kind.SHUTDOWN_RESPONSE)
        else:
            self._see_off(mate.name, "left, with no task to take")
        self._board.store.wake()

    def _see_off(self, name: str, fate: str, notice: Kind | None = None) -> None:
        mailbox = self._mailbox_of(name)
        if notice:
            mailbox.send(self.agent.name, f"{name} {fate}.", notice)
        mailbox.close()
        self._keep(name, fate)

    def _stop(self) -> None:
        self._has_news = False
        for life in self._running:
            if not life.cancelling():  # a second time would cut its clean-up short
                life.cancel()

    async def _wait(self) -> str:
        """Until the lead is needed. A task that ends well does not need it."""
        self._orders_given.set()
        while self._running and not (self._mailbox.unread() or self._planners() or self.agent.inbox):
            await self._board.store.changed()
        self._has_news = bool(self._running)
        here = ", ".join(mate.name for mate in self._running.values()) or "nobody"
        lines = [f"Tasks: {self._board.tally()}. At work: {here}."]
        lines += [f"{mate.name} waits for you to approve or reject a plan." for mate in self._planners()]
        if unread := self._mailbox.unread():
            lines.append(f"Mail follows, from number {unread[0].id}.")
        return "\n".join((*lines, *self._reports()))

    def _reports(self) -> list[str]:
        """On the tasks that have ended since the lead last heard, the failed ones first."""
        ended = [task for task in self._ended() if task not in self._reported]
        self._reported.update(ended)
        shown, rest = ended[:MAX_REPORTS], ended[MAX_REPORTS:]
        lines = [f"Task {task.id} {task.status}:\n{quoted(_brief(task.report))}" for task in shown]
        return [*lines, f"{len(rest)} more have ended; `tasks` has their reports."] if rest else lines

    def _ended(self) -> list[Task]:
        return [*self._board.tasks("failed"), *self._board.tasks("done")]

    def _planners(self) -> list[Teammate]:
        return [mate for mate in self._running.values() if mate.awaits_verdict]

    def _mailbox_of(self, name: str) -> Mailbox:
        return Mailbox(self._board, name, lead=self.agent.name)

    @property
    def _fates(self) -> dict[str, str]:
        return dict(self.agent.session.kept.get(KEY, {}))

    def _keep(self, name: str, fate: str) -> None:
        fates = self._fates | {name: fate}
        here = ", ".join(_at_work(fates))
        reminder = f"Your teammates at work: {here}. `tasks` lists the board." if here else ""
        self.agent.session.record(Kept(key=KEY, value=fates, reminder=reminder))

    async def _show(self, _: str) -> str:
        done = [task.owner for task in self._board.tasks("done")]
        lines = (f"{name}: {done.count(name):,} done; {fate}" for name, fate in self._fates.items())
        return "\n".join(lines) or "There is no team. Ask for one in a message."


def _at_work(fates: dict[str, str]) -> list[str]:
    return [name for name, fate in fates.items() if fate == AT_WORK]


def _brief(text: str) -> str:
    """One line that SQLite can store: an error may quote a lone surrogate."""
    line = " ".join(text.encode(errors="replace").decode().split())
    return line if len(line) <= MAX_BRIEF else f"{line[:MAX_BRIEF]}..."
