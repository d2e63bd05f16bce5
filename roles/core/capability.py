"""The unit that features come in. A role lists its capabilities; the loop calls their hooks."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from roles.core.events import Returned
from roles.core.tool import Tool

if TYPE_CHECKING:
    from roles.core.agent import Agent


@dataclass(frozen=True)
class Command:
    """What the user can type as `/name text`. The result is shown to them."""

    name: str
    help: str
    run: Callable[[str], Awaitable[str]]


class Capability:
    """Serves one agent, which is there as `self.agent` from `open` on."""

    agent: "Agent[Any]"

    async def open(self) -> None:
        """Runs once, before `instructions` and `tools` are read."""

    async def close(self) -> None:
        """Stop whatever is still running."""

    def instructions(self) -> str:
        """For the system prompt, read once a session. How to use a tool belongs in that tool's description."""
        return ""

    def tools(self) -> Sequence[Tool[Any]]:
        return ()

    def commands(self) -> Sequence[Command]:
        return ()

    async def before_model(self) -> None:
        """A chance to add to the session, or to end the turn by raising Stalled."""

    async def make_room(self) -> bool:
        """The request overflowed the model's context. True if it is smaller now, and should be sent again."""
        return False

    def check_call(self, tool: Tool[Any], arguments: BaseModel) -> None:
        """Veto a call, the agent's or a child's, by raising ToolError."""

    async def after_call(self, result: Returned) -> Returned:
        return result

    async def before_finishing(self, answer: Any) -> Sequence[str]:
        """Objections that the agent must meet before its answer is accepted."""
        return ()

    def after_turn(self) -> None:
        """However it ended: with an answer, stalled, or cancelled."""
