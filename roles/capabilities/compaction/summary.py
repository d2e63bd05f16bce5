"""Has the agent's own model summarize the older part of its history."""

from collections.abc import Iterator, Sequence
from typing import Any

from roles.capabilities.compaction.clipping import clip, size, start
from roles.core.agent import Agent
from roles.core.events import Replied, Returned, Told
from roles.core.model import ProviderError, Request, Stalled, message
from roles.core.session import SUMMARY, Entry
from roles.models.prose import without_thoughts
from roles.prompts import prompt

OPENING = "Earlier steps were removed to save room. These are your own notes on them, not the user's words:\n"
CLOSING = "\n[End of the notes. Go on with the user's latest request.]"
SHORTEST = 100  # bytes of an entry in the transcript


async def summarize(agent: Agent[Any], entries: Sequence[Entry], *, reads: int, writes: int, focus: str) -> str:
    """The model is shown `reads` bytes, and the summary has `writes`. If it fails, a list of the calls stands in."""
    events = [entry.event for entry in entries]
    earlier = "".join(_notes(event.text) for event in events if isinstance(event, Told) and event.sender == SUMMARY)
    transcript = _fitted(list(_transcript(entries)), reads - size(earlier))
    task = prompt("summarizer_task", earlier=earlier, transcript=transcript, words=writes // 10, focus=focus)
    notes, fault = await _ask(agent, task)
    if fault:
        agent.log.note(f"The summary of the {agent.name}'s history is incomplete: {fault}")
        results = (event for event in events if isinstance(event, Returned))
        calls = [f"- {start(result.caption, SHORTEST)}{'' if result.ok else ' (failed)'}" for result in results]
        notes = "\n".join(filter(None, (earlier, notes, *calls)))
    return OPENING + clip(notes, writes - len(OPENING + CLOSING)) + CLOSING


async def _ask(agent: Agent[Any], task: str) -> tuple[str, str]:
    """The notes, and what went wrong, if anything."""
    name = f"{agent.name}'s summarizer"  # under the agent's own name, a replay would take the reply for a step
    try:
        reply = await agent.model.complete(
            Request(name, (message("system", prompt("summarizer")), message("user", task)))
        )
    except (ProviderError, Stalled) as error:
        return "", str(error)
    agent.budget.charge(reply.usage)
    agent.log.append(Replied(agent=name, reply=reply))
    notes = without_thoughts(reply.text).strip()
    return notes, "the reply was cut off." if reply.cut_off else "" if notes else "the reply was empty."


def _notes(summary: str) -> str:
    return summary.removeprefix(OPENING).removesuffix(CLOSING)


def _transcript(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        match entry.event:
            case Told(sender=sender, text=text) if sender != SUMMARY:
                yield f"[{sender}] {text}"
            case Replied(reply=reply):
                if text := without_thoughts(reply.text).strip():
                    yield f"[assistant] {text}"
                yield from (f"[call] {call.name} {call.arguments}" for call in reply.calls)
            case Returned(ok=ok, text=text):
                yield f"[{'result' if ok else 'error'}] {text}"


def _fitted(texts: Sequence[str], room: int) -> str:
    """The longest texts give way first."""
    sizes, limit = [size(text) for text in texts], room
    while limit > SHORTEST and sum(min(each, limit) + 1 for each in sizes) > room:
        limit = limit * 3 // 4
    return clip("\n".join(clip(text, limit) for text in texts), room)
