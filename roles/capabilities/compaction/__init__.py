"""Keeps a conversation inside the model's window: cuts long results, clears old ones, then summarizes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from roles.capabilities.compaction import cuts
from roles.capabilities.compaction.clipping import size
from roles.capabilities.compaction.outputs import Outputs, ReadOutput, stub
from roles.capabilities.compaction.summary import summarize
from roles.core.budget import OutOfBudget
from roles.core.capability import Capability, Command
from roles.core.events import Cleared, Replied, Returned, Summarized
from roles.core.model import Stalled
from roles.core.tool import Effect, Tool

THRESHOLD = 0.75  # of the window; the rest is for the reply
CLEARED = 0.5  # clearing must get down to this, or it would soon be due again, and each edit empties the cache
MAX_USELESS = 3
SHORTEST_RESULT, LONGEST_RESULT, LONGEST_SUMMARY = 500, 32_000, 16_000  # bytes


class Compaction(Capability):
    """List it last, so that it measures what the other capabilities add."""

    def __init__(self, folder: Path) -> None:
        """Long results are saved in `folder`, which lies outside the workspace. Agents may share one."""
        self._folder = folder
        self._useless = 0

    async def open(self) -> None:
        self._session, self._window = self.agent.session, self.agent.model.window
        self._outputs = Outputs(self._folder, self._session)

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("read_output", ReadOutput, Effect.READ, self._read, lambda call: call.id),)

    def commands(self) -> Sequence[Command]:
        return (Command("compact", "Summarize the conversation now; any text says what to keep.", self._on_request),)

    async def after_call(self, result: Returned) -> Returned:
        return self._outputs.shorten(result, self._result_limit)

    async def before_model(self) -> None:
        if self._session.size > THRESHOLD * self._capacity:
            await self._compact()

    async def make_room(self) -> bool:
        before = self._session.size
        self._window = int(0.9 * min(self._window, self._tokens(before)))  # the provider knows better than the list
        await self._compact()
        return self._session.size < before

    async def _read(self, call: ReadOutput) -> str:
        return self._outputs.read(call, self._result_limit)

    async def _on_request(self, focus: str) -> str:
        before = self._session.size
        async with self.agent.budget.step():
            if not await self._summarize(len(self._session.view), least=self._summary_size // 4, focus=focus):
                return "There is too little to summarize."
        return f"From about {self._tokens(before):,} tokens to {self._tokens(self._session.size):,}."

    async def _compact(self) -> None:
        session, capacity = self._session, self._capacity
        spared = cuts.spared(session, capacity)
        fixed = sum(self._fixed(spared).values())
        room = int(THRESHOLD * capacity) - fixed - self._summary_size
        cut = cuts.tail(session.view, spared, room // 3, for_latest=room + capacity // 8)
        if fixed <= capacity and not self._clear(cut):
            # A summary costs a call, so while the request still fits it must be worth one.
            least = self._summary_size + capacity // 20 if session.size < 0.9 * capacity else self._summary_size // 4
            if await self._summarize(cut, least):
                self._useless = self._useless + 1 if fixed > THRESHOLD * capacity else 0
        if session.size > capacity or self._useless == MAX_USELESS:
            self._useless = 0
            raise Stalled(self._misfit())
        if reason := self.agent.budget.exhausted:
            raise OutOfBudget(reason)

    def _clear(self, cut: int) -> bool:
        stubs, saved = {}, 0
        for place, entry in enumerate(self._session.view[:cut]):
            if isinstance(entry.event, Returned):
                text = stub(entry.event)
                if (gain := size(entry.message["content"]) - size(text)) > 0:
                    stubs[place], saved = text, saved + gain
        if is_enough := self._session.size - saved <= CLEARED * self._capacity:
            self._session.record(Cleared(stubs=stubs))
        return is_enough

    async def _summarize(self, cut: int, least: int, focus: str = "") -> bool:
        """Unless that would remove fewer than `least` bytes."""
        older = self._session.view[:cut]
        spared = tuple(place for place in cuts.spared(self._session, self._capacity) if place < cut)
        if sum(entry.size for place, entry in enumerate(older) if place not in spared) < least:
            return False
        reads = int(self._window * min(self._session.bytes_per_token, 4) * 0.6)
        text = await summarize(self.agent, older, reads=reads, writes=self._summary_size, focus=focus)
        self._session.record(Summarized(count=cut, spared=spared, text=text))
        return True

    def _fixed(self, spared: Sequence[int]) -> dict[str, int]:
        """What no compaction removes."""
        return {
            "instructions and tools": self._session.briefing_size,
            "the user's messages": sum(self._session.view[place].size for place in spared),
            "reminders": sum(map(size, self._session.reminders.values())),
        }

    def _misfit(self) -> str:
        parts = self._fixed(cuts.spared(self._session, self._capacity))
        takes = ", ".join(f"{name} take about {self._tokens(each):,}" for name, each in parts.items() if each)
        fix = "Shorten them, or use a model with a larger context (--context-size)"
        return f"a window of {self._window:,} tokens leaves no room to work: {takes}. {fix}"

    def _tokens(self, size: int) -> int:
        return round(size / self._session.bytes_per_token)

    @property
    def _capacity(self) -> int:
        return int(self._window * self._session.bytes_per_token)

    @property
    def _summary_size(self) -> int:
        return min(self._window // 3, LONGEST_SUMMARY)

    @property
    def _result_limit(self) -> int:
        """About an eighth of the window for a result, and a quarter for all those of one reply."""
        reply = next(event.reply for event in reversed(self._session.events) if isinstance(event, Replied))
        return max(min(self._window // max(len(reply.calls), 2), LONGEST_RESULT), SHORTEST_RESULT)
