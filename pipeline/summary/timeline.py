"""Who was at work when, worked out from the times of the events."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pipeline.events import Ended, Judged, Specified, Started
from roles.core.agent import FINISH
from roles.core.events import Event, Replied, Returned, Told

GATE = "gate"
FINEST = 500  # a span is at least this fraction of the whole, so that a long run has a bounded number of them
_TICKS = (0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)  # seconds


@dataclass(frozen=True)
class Span:
    lane: str
    kind: Literal["model", "tools", "gate", "pass", "fail"]
    start: float
    end: float


@dataclass(frozen=True)
class Timeline:
    seconds: float
    lanes: dict[str, list[Span]]

    @property
    def ticks(self) -> list[float]:
        step = next((each for each in _TICKS if self.seconds / each <= 7), self.seconds / 6)
        return [step * number for number in range(int(0.94 * self.seconds / step) + 1)]

    def place(self, seconds: float) -> str:
        return f"{100 * seconds / (self.seconds or 1):.2f}%"

    def width(self, span: Span) -> str:
        return self.place(max(span.end - span.start, self.seconds / FINEST))


def timeline(events: Sequence[Event], now: float | None) -> Timeline:
    """With `now`, the run is going on, and so is whatever was begun last."""
    timed = list(_clocked([*events, Event(kind="now", at=now)] if now else events))
    seconds = timed[-1][0] if timed else 0.0
    lanes: dict[str, list[Span]] = defaultdict(list)
    for span in _spans(timed):
        lane = lanes[span.lane]
        is_near = lane and span.start - lane[-1].end < seconds / FINEST
        if is_near and (span.kind == lane[-1].kind or span.end - lane[-1].start < seconds / FINEST):
            lane[-1] = replace(lane[-1], end=span.end)
        else:
            lane.append(span)
    return Timeline(seconds, dict(sorted(lanes.items(), key=lambda item: (item[0] == GATE, item[0]))))


def _clocked(events: Sequence[Event]) -> Iterator[tuple[float, Event]]:
    """With the seconds since the start, less the time that a resumed run lay idle."""
    clock, latest = 0.0, events[0].at if events else 0.0
    for event in events:
        clock += 0.0 if isinstance(event, Started) else max(event.at - latest, 0.0)
        latest = max(event.at, latest)
        yield clock, event


def _spans(timed: Sequence[tuple[float, Event]]) -> Iterator[Span]:
    working: dict[str, float] = {}  # since when each agent has been at its present step
    waiting: dict[str, int] = {}  # its calls without a result
    before, has_spec = 0.0, False
    for at, event in timed:
        agent = event.agent
        if isinstance(event, Judged):
            yield Span(GATE, "pass" if event.verdict.passed else "fail", before, at)
        elif has_spec and not working:
            yield Span(GATE, "gate", before, at)
        match event:
            case Told():
                working.setdefault(agent, at)
            case Replied():
                yield Span(agent, "model", working.pop(agent, before), at)
                waiting[agent] = len(event.reply.calls)
                if event.reply.calls:
                    working[agent] = at
            case Returned():
                yield Span(agent, "tools", working.pop(agent, before), at)
                waiting[agent] = waiting.get(agent, 1) - 1
                if not (event.ok and event.caption == FINISH):
                    working[agent] = at
            case Specified():
                has_spec = True
            case Judged() | Started():
                working.clear()
            case Ended() | Event(kind="now"):
                yield from (
                    Span(name, "tools" if waiting.get(name) else "model", working[name], at) for name in working
                )
                working.clear()
        before = at
