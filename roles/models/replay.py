"""Answers from a log: each agent gets the replies that it got then, in order."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterable

from roles.core.events import Event, Replied
from roles.core.model import Reply, Request, Stalled


class Replay:
    window = sys.maxsize

    def __init__(self, events: Iterable[Event], given: Iterable[Event] = ()) -> None:
        """`given` holds the replies that a resumed replay has had already."""
        self._replies: dict[str, deque[Reply]] = defaultdict(deque)
        for event in events:
            if isinstance(event, Replied):
                self._replies[event.agent].append(event.reply)
        for event in given:
            if isinstance(event, Replied) and self._replies[event.agent]:
                self._replies[event.agent].popleft()

    async def complete(self, request: Request) -> Reply:
        if not self._replies[request.agent]:
            raise Stalled("the recording holds no further reply")
        reply = self._replies[request.agent].popleft()
        return reply.model_copy(update={"usage": reply.usage.model_copy(update={"cost": 0.0})})
