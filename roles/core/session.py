"""One agent's conversation, as a view of the log."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from roles.core.events import Briefed, Cleared, Event, Kept, Replied, Returned, Streamed, Summarized, Told
from roles.core.log import Log
from roles.core.model import Call, Json, Request, message

SUMMARY = "summary"  # the sender of a summary
INTERRUPTED = "Interrupted. It may have run in part."


@dataclass(frozen=True)
class Entry:
    """An event that the model sees, and the message that it is sent as."""

    event: Told | Replied | Returned
    message: Json

    @cached_property
    def size(self) -> int:
        return _size(self.message)


class Session:
    """The view only grows, which keeps providers' caches warm, until a `Cleared` or `Summarized` event edits it."""

    def __init__(self, agent: str, log: Log, history: Sequence[Event] = ()) -> None:
        self.agent = agent
        self.kept: dict[str, Any] = {}
        self.reminders: dict[str, str] = {}
        self.events: list[Event] = []
        self.asked: list[Told] = []  # by the user; each begins a turn
        self.view: list[Entry] = []
        self.briefing_size = 0
        self.bytes_per_token = 4.0  # as the provider's latest count implies
        self._log = log
        self._briefing = Briefed(instructions="", tools=())
        self._unanswered: list[Call] = []
        for event in history:
            self._apply(event)
        for call in list(self._unanswered):  # left by a process that was killed
            self.record(Returned(call_id=call.id, caption=call.name, text=INTERRUPTED, ok=False))

    @property
    def size(self) -> int:
        """Of the next request, in bytes."""
        return self.briefing_size + sum(entry.size for entry in self.view)

    def record(self, event: Event) -> None:
        event = event.model_copy(update={"agent": self.agent})
        self._log.append(event)
        self._apply(event)

    def request(self) -> Request:
        messages = (message("system", self._briefing.instructions), *(entry.message for entry in self.view))
        return Request(self.agent, messages, self._briefing.tools, on_text=self._stream)

    def _apply(self, event: Event) -> None:
        self.events.append(event)
        match event:
            case Briefed() if (event.instructions, event.tools) != (self._briefing.instructions, self._briefing.tools):
                self._briefing = event
                self.briefing_size = _size([event.instructions, *(tool.model_dump() for tool in event.tools)])
                self._unbind()
            case Kept():
                self.kept[event.key], self.reminders[event.key] = event.value, event.reminder
            case Told():
                self.view.append(_told(event))
                if event.sender == "user":
                    self.asked.append(event)
            case Replied():
                if event.reply.usage.input:  # bounded, since some servers count only what they had not cached
                    self.bytes_per_token = min(max(self.size / event.reply.usage.input, 1.5), 8.0)
                self._unanswered = event.reply.calls
                self.view.append(Entry(event, _resendable(event.reply.message)))
            case Returned():
                self._answer(event)
            case Cleared():
                for place, stub in event.stubs.items():
                    entry = self.view[place]
                    self.view[place] = Entry(entry.event, entry.message | {"content": stub})
                self._unbind()
            case Summarized():
                notes = [Told(text=text, sender="trivet") for text in self.reminders.values() if text]
                spared = [self.view[place] for place in event.spared]
                self.view[: event.count] = [*spared, *map(_told, (Told(text=event.text, sender=SUMMARY), *notes))]
                self._unbind()

    def _answer(self, result: Returned) -> None:
        """Providers accept a result only for an open call, and with nothing said in between."""
        entry = Entry(result, {"role": "tool", "tool_call_id": result.call_id, "content": result.text})
        if call := next((call for call in self._unanswered if call.id == result.call_id), None):
            self._unanswered.remove(call)
            place = len(self.view)
            while isinstance(self.view[place - 1].event, Told):
                place -= 1
            self.view.insert(place, entry)
        else:  # a resumed run has made an interrupted call again
            self.view = [entry if _is_interrupted(each.event, result.call_id) else each for each in self.view]

    def _unbind(self) -> None:
        """Claude signs its thinking against all that came before, and rejects it once any of that has changed."""
        self.view = [Entry(entry.event, _without_signed_thinking(entry.message)) for entry in self.view]

    def _stream(self, text: str, arguments: str) -> None:
        self._log.show(Streamed(agent=self.agent, text=text, arguments=arguments))


def _is_interrupted(event: Event, call_id: str) -> bool:
    return isinstance(event, Returned) and (event.call_id, event.text) == (call_id, INTERRUPTED)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _told(event: Told) -> Entry:
    return Entry(event, message("user", event.text))


def _without_signed_thinking(fields: Json) -> Json:
    """Other reasoning stays: DeepSeek demands its `reasoning_content` back."""
    return {
        name: _without_signed_thinking(value) if isinstance(value, dict) else value
        for name, value in fields.items()
        if name != "thinking_blocks"
    }


def _resendable(reply: Json) -> Json:
    """Providers reject a history with an empty reply, an illegal name, or arguments that are not a JSON object."""
    if not (calls := reply.get("tool_calls")):
        return reply | {"content": reply.get("content") or "(no reply)"}
    return reply | {"tool_calls": [call | {"function": _well_formed(call["function"])} for call in calls]}


def _well_formed(function: Json) -> Json:
    function = function | {"name": re.sub(r"[^\w-]", "_", function.get("name") or "_", flags=re.ASCII)[:64]}
    try:
        if isinstance(json.loads(function.get("arguments") or ""), dict):
            return function
    except ValueError:
        pass
    return function | {"arguments": "{}"}
