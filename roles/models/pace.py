"""How fast one model may be called, by all who share it."""

import asyncio
import math
import time
from typing import Protocol

FIRST_GAP_S = 0.25
LONGEST_GAP_S = 15.0
RECOVERY = 0.9  # what is left of the gap after each call that went through


class Pace(Protocol):
    async def admit(self, tokens: int) -> None:
        """Wait for the turn of a call of about this size."""

    async def settle(self, tokens: int) -> None:
        """A call went through, and took this many tokens more than it was admitted for."""

    async def hold(self, seconds: float) -> None:
        """The provider has refused a call for coming too soon."""


class Pacer:
    """Spaces calls evenly, since providers enforce a minute's limit over shorter spans. First come, first served."""

    def __init__(self, requests_per_minute: float = math.inf, tokens_per_minute: float = math.inf) -> None:
        self._per_request, self._per_token = 60 / requests_per_minute, 60 / tokens_per_minute
        self._gap = 0.0  # learnt from refusals, so that those who were held do not all come back at once
        self._last = self._tokens_paid = self._held_until = -math.inf
        self._queue = asyncio.Lock()

    async def admit(self, tokens: int) -> None:
        async with self._queue:
            while (wait := self._next - time.monotonic()) > 0:  # noqa: ASYNC110 (a refusal may put it off again)
                await asyncio.sleep(wait)
            self._last = time.monotonic()
            self._owe(tokens)

    async def settle(self, tokens: int) -> None:
        self._owe(tokens)
        self._gap *= RECOVERY

    async def hold(self, seconds: float) -> None:
        now = time.monotonic()
        if now >= self._held_until:  # calls that were refused together count once
            self._gap = min(max(2 * self._gap, FIRST_GAP_S), LONGEST_GAP_S)
        self._held_until = max(self._held_until, now + max(seconds, self._gap))

    @property
    def _next(self) -> float:
        return max(self._last + max(self._per_request, self._gap), self._tokens_paid, self._held_until)

    def _owe(self, tokens: int) -> None:
        self._tokens_paid = max(self._tokens_paid, time.monotonic()) + tokens * self._per_token
