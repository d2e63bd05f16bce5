"""The request that a reply answered, rebuilt by the same Session that first built it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.events import Started
from roles.core.events import Briefed, Event, Replied, Returned, Told
from roles.core.log import Log
from roles.core.model import Json, Reply
from roles.core.session import Session


class _Unwritten(Log):
    """A Session answers the calls that it finds open, and a reader must add nothing to the log."""

    def __init__(self) -> None:
        pass

    def append(self, event: Event) -> None:
        pass


@dataclass(frozen=True)
class _Block:
    source: str  # who wrote it: trivet, user, task, model, tool, summary, or a job or teammate
    title: str
    size: float
    content: Json


def context_of(reply: Replied, before: Sequence[Event], partner: str) -> list[Json]:
    """Block by block. There are none for a call from outside any conversation, such as a summarizer's.

    `partner` is the agent that the user talks to, if there is one.
    """
    is_partner = reply.agent == partner
    session = Session(reply.agent, _Unwritten(), [*map(_uncounted, _history(reply.agent, before, is_partner))])
    if not session.briefing_size:
        return []
    request = session.request()
    system, tools = request.messages[0], [tool.model_dump() for tool in request.tools]
    prompt_size = session.briefing_size * len(str(system)) / len(str([system, *tools]))
    blocks = [_Block("trivet", "Instructions", prompt_size, {"message": system})]
    if tools:
        blocks.append(_Block("trivet", f"Tools ({len(tools)})", session.briefing_size - prompt_size, {"tools": tools}))
    blocks += (
        _Block(*_origin(entry.event, is_partner), entry.size, {"message": entry.message}) for entry in session.view
    )
    # A provider counts only the whole, so each block gets its share by size.
    per_byte = reply.reply.usage.input / session.size or 1 / session.bytes_per_token
    return [
        {"source": each.source, "title": each.title, "tokens": round(each.size * per_byte), **each.content}
        for each in blocks
    ]


def _history(agent: str, events: Sequence[Event], is_partner: bool) -> list[Event]:
    """A name that is briefed again is a new agent, unless a chat or a run has been resumed."""
    history: list[Event] = []
    is_resumed = False
    for event in events:
        if isinstance(event, Started):
            is_resumed = True
        elif event.agent == agent:
            if isinstance(event, Briefed):
                history, is_resumed = history if is_resumed or is_partner else [], False
            history.append(event)
    return history


def _uncounted(event: Event) -> Event:
    """At each count a Session measures its whole view, which would take most of the time for a long history."""
    return Replied(reply=Reply(message=event.reply.message)) if isinstance(event, Replied) else event


def _origin(event: Told | Replied | Returned, is_partner: bool) -> tuple[str, str]:
    match event:
        case Told(sender="user") if not is_partner:  # Trivet or a parent agent speaks in the user's place
            return "task", ""
        case Told(sender=sender):
            return sender, ""
        case Replied(reply=reply):
            return "model", ", ".join(dict.fromkeys(call.name for call in reply.calls))
        case Returned(caption=caption):
            return "tool", caption
