"""Teammates work in one folder. This keeps one from writing over what another has just written."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from roles.core.capability import Capability
from roles.core.events import Returned
from roles.core.tool import Effect, Tool, ToolError


@dataclass(eq=False)
class Hold:
    """A teammate's hold on the files that it writes in one turn."""

    name: str
    is_over: bool = False


class Sharing(Capability):
    def __init__(self, name: str, holds: dict[str, Hold]) -> None:
        """`holds` has the latest hold on each path, and is the whole team's."""
        self._holds, self._hold = holds, Hold(name)
        self._seen: dict[str, Hold] = {}  # the hold whose outcome this teammate knows
        self._before: dict[str, Hold | None] = {}  # what the call under way has replaced

    def let_go(self) -> None:
        self._give_back()
        self._hold.is_over = True
        self._hold = Hold(self._hold.name)

    def check_call(self, tool: Tool[Any], arguments: BaseModel) -> None:
        path = tool.subject(arguments)
        hold = self._holds.get(path)
        if tool.effect is Effect.READ and hold and hold.is_over:
            self._seen[path] = hold
        elif tool.effect is Effect.WRITE:
            if hold and hold is not self._seen.get(path):
                if hold.is_over:
                    raise ToolError(f"{hold.name} has changed {path}. Read it first.")
                raise ToolError(f"{hold.name} is changing {path}. Send them the change, or put it in your report.")
            # Taken now, and not after the write: the user may be asked in between.
            self._before = {path: hold}
            self._holds[path] = self._seen[path] = self._hold

    async def after_call(self, result: Returned) -> Returned:
        if not result.ok:
            self._give_back()
        self._before.clear()
        return result

    def _give_back(self) -> None:
        """A write that failed or was interrupted holds nothing."""
        for path, hold in self._before.items():
            if hold:
                self._holds[path] = self._seen[path] = hold
            else:
                del self._holds[path]
        self._before.clear()
