"""One allowance of money, tokens and time for all the agents of a run, or all the runs of a batch."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from roles.core.model import Stalled, Usage


class OutOfBudget(Stalled):
    pass


class Budget:
    def __init__(
        self,
        dollars: float = math.inf,
        tokens: float = math.inf,
        minutes: float = math.inf,
        within: "Budget | None" = None,
    ) -> None:
        """A budget `within` another is charged to that one too, and ends when either does."""
        self.spent = Usage()
        self._dollars, self._tokens, self._minutes, self._within = dollars, tokens, minutes, within
        self.renew()

    def renew(self) -> None:
        """The whole allowance again. `spent` keeps counting."""
        self._known_cost = 0.0  # one model without a price must not lift the cap from the others
        self._used = 0
        self._deadline = time.monotonic() + self._minutes * 60

    def charge(self, usage: Usage) -> None:
        self.spent += usage
        self._used += usage.tokens
        self._known_cost += usage.cost or 0.0
        if self._within:
            self._within.charge(usage)

    @property
    def exhausted(self) -> str | None:
        """Which limit has been reached, if any."""
        if self._known_cost >= self._dollars:
            return f"the budget of ${self._dollars:g} is spent"
        if self._used >= self._tokens:
            return f"the budget of {self._tokens:,} tokens is spent"
        if time.monotonic() >= self._deadline:
            return self._late
        return self._within.exhausted if self._within else None

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """Refuse to start once a limit is reached, and cut the work short at the deadline."""
        if reason := self.exhausted:
            raise OutOfBudget(reason)
        clock = asyncio.timeout(self._deadline - time.monotonic())
        try:
            async with clock, self._within.step() if self._within else nullcontext():
                yield
        except TimeoutError:
            if clock.expired():
                raise OutOfBudget(self._late) from None
            raise

    @property
    def _late(self) -> str:
        return f"the budget of {self._minutes:g} minutes is spent"
