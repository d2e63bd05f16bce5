"""Stand-ins for the tools that reach outside. A log may come from anywhere, so a replay does not repeat their calls."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel

from roles.core.capability import Capability
from roles.core.events import Briefed, Event
from roles.core.tool import Effect, Tool

_OUTSIDE = ("mcp__", "web_search", "fetch_page", "propose_lesson")


class Ignored(BaseModel):
    pass


class Recorded(Capability):
    def __init__(self, recording: Iterable[Event]) -> None:
        offered = (tool for event in recording if isinstance(event, Briefed) for tool in event.tools)
        self._schemas = {tool.name: tool for tool in offered if tool.name.startswith(_OUTSIDE)}

    def tools(self) -> Sequence[Tool[Any]]:
        return [Tool(name, Ignored, Effect.READ, _skip, declared=schema) for name, schema in self._schemas.items()]


async def _skip(_: Ignored) -> str:
    return "Not repeated in a replay."
