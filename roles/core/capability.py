"""The unit that features come in. A role lists its capabilities; the loop calls their hooks."""

from collections.abc import Sequence
from typing import Any

from roles.core.session import Session
from roles.core.tool import Tool


class Capability:
    def tools(self) -> Sequence[Tool[Any]]:
        return ()

    async def before_model(self, session: Session) -> None:
        """A chance to add to the conversation, or to end the turn by raising Stalled."""

    async def before_finishing(self, answer: Any) -> Sequence[str]:
        """Objections that the agent must meet before its answer is accepted."""
        return ()
