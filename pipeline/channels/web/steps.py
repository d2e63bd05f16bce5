"""Events as the page lists them. What is long and folded away there is fetched when it is unfolded."""

from collections.abc import Sequence
from typing import Literal

from pipeline.channels.text import one_line
from pipeline.events import Ended, Judged, Specified, Started
from pipeline.report import Ruled
from roles.core.events import Cleared, Event, Noted, Replied, Returned, Streamed, Summarized, Told
from roles.core.model import Json, Reply
from roles.models.prose import without_thoughts

GIST = 140  # characters
DRAFT = 4000  # the last characters of a reply on its way


class Commanded(Event, frozen=True):
    """A slash command and its result, which the model never sees."""

    kind: Literal["commanded"] = "commanded"
    line: str
    text: str


class Drafts:
    """A listener for the replies that are being written. They are not logged, so only their own process has them."""

    def __init__(self) -> None:
        self.by_agent: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Streamed):
            more = event.text + event.arguments.replace(r"\n", "\n")  # so that a file in the making has its lines
            self.by_agent[event.agent] = (self.by_agent.get(event.agent, "") + more)[-DRAFT:]
        elif isinstance(event, Replied | Told):
            self.by_agent.pop(event.agent, None)


def listed(events: Sequence[Event], start: int) -> list[Json]:
    shown = ((id_, event, _shown(event)) for id_, event in enumerate(events[start:], start))
    return [
        {"id": id_, "kind": event.kind, "agent": event.agent, "at": event.at, **fields}
        for id_, event, fields in shown
        if fields is not None
    ]


def unfolded(event: Event) -> Json:
    if isinstance(event, Replied):
        return {"reasoning": _reasoning(event.reply), "arguments": [call.arguments for call in event.reply.calls]}
    return {"text": event.text if isinstance(event, Returned | Summarized) else ""}


def _shown(event: Event) -> Json | None:
    match event:
        case Told():
            return {"sender": event.sender, "text": event.text}
        case Replied(reply=reply):
            return {
                "text": without_thoughts(reply.text).strip(),
                "reasoning": _gist(_reasoning(reply)),
                "calls": [{"id": call.id, "name": call.name} for call in reply.calls],
                "usage": reply.usage.model_dump(),
                "cutOff": reply.cut_off,
            }
        case Returned():
            return {"call": event.call_id, "caption": _gist(event.caption), "gist": _gist(event.text), "ok": event.ok}
        case Commanded():
            return {"line": event.line, "text": event.text}
        case Cleared():
            return _mark(f"Context compacted: {len(event.stubs)} old results cleared")
        case Summarized():
            return _mark(f"Context compacted: {event.count - len(event.spared)} messages summarized")
        case Noted():
            return _mark(event.text, "note")
        case Started():
            return _mark("Started")
        case Specified(spec=spec):
            text = f"Spec of {spec.name}: {len(spec.behaviours)} requirements, {len(spec.examples)} examples"
            return _mark(text) | {"name": spec.name}
        case Ruled():
            return _mark(f"Dispute of {event.subject} {'upheld' if event.upheld else 'rejected'}: {event.reason}")
        case Judged(verdict=verdict):
            text = " ".join((f"Gate: iteration {event.iteration} scores {verdict.score:g}%.", *verdict.reasons))
            return _mark(text, "pass" if verdict.passed else "fail")
        case Ended(report=None):
            return _mark("Interrupted")
        case Ended(report=report) if report:
            return _mark(" ".join((f"Verdict: {report.verdict}.", *report.reasons)), report.verdict)
    return None


def _mark(text: str, status: str = "") -> Json:
    return {"text": text, "status": status}


def _gist(text: str) -> str:
    return one_line(text[: 4 * GIST], GIST)


def _reasoning(reply: Reply) -> str:
    """litellm puts every provider's readable reasoning in one field. Local models write it into their text."""
    return str(reply.message.get("reasoning_content") or reply.text.removesuffix(without_thoughts(reply.text)))
