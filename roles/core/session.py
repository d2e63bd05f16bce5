"""One agent's conversation, as a view of the log."""

import json
from collections.abc import Sequence
from typing import Any

from roles.core.events import Briefed, Event, Kept, Replied, Returned, Streamed, Told
from roles.core.log import Log
from roles.core.model import Json, Request, ToolSchema, message


class Session:
    def __init__(self, agent: str, log: Log, history: Sequence[Event] = ()) -> None:
        self.agent = agent
        self.kept: dict[str, Any] = {}
        self.events: list[Event] = []
        self._log = log
        self._messages: list[Json] = []
        self._tools: tuple[ToolSchema, ...] = ()
        for event in history:
            self._apply(event)

    def record(self, event: Event) -> None:
        event = event.model_copy(update={"agent": self.agent})
        self._log.append(event)
        self._apply(event)

    def _apply(self, event: Event) -> None:
        self.events.append(event)
        match event:
            case Briefed():
                self._tools = event.tools
                self._messages[:1] = [message("system", event.instructions)]
            case Kept():
                self.kept[event.key] = event.value
            case Told():
                self._messages.append(message("user", event.text))
            case Replied():
                self._messages.append(_resendable(event.reply.message))
            case Returned():
                self._messages.append({"role": "tool", "tool_call_id": event.call_id, "content": event.text})

    def request(self) -> Request:
        """History only ever grows, which keeps providers' caches warm and their reasoning blocks valid."""
        return Request(self.agent, tuple(self._messages), self._tools, on_text=self._stream)

    def _stream(self, text: str) -> None:
        self._log.show(Streamed(agent=self.agent, text=text))


def _resendable(reply: Json) -> Json:
    """Providers reject a history that holds an empty reply, or arguments that are not a JSON object."""
    if not (calls := reply.get("tool_calls")):
        return reply | {"content": reply.get("content") or "(no reply)"}
    return reply | {"tool_calls": [call | {"function": _well_formed(call["function"])} for call in calls]}


def _well_formed(function: Json) -> Json:
    try:
        if isinstance(json.loads(function.get("arguments") or ""), dict):
            return function
    except ValueError:
        pass
    return function | {"arguments": "{}"}
