"""One long turn of varied tool calls, against an in-process model that checks every request."""

import json
import random
import time

from pydantic import BaseModel

from roles.capabilities.compaction import Compaction
from roles.capabilities.repetition import Repetition
from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.capability import Capability
from roles.core.events import Told
from roles.core.log import Log
from roles.core.model import Overflow, Reply, Usage, message
from roles.core.role import Role
from roles.core.tool import Effect, Tool
from tests.support.llm import _invalid

WINDOW = 8192
IDENTITY = "You are the engineer."
TASK = "Port every module to the new API. Never touch vendor/."


class Done(BaseModel):
    """Finish."""


class Work(BaseModel):
    """Work."""

    notes: str
    lines: int


class Bench(Capability):
    def tools(self):
        return [Tool("work", Work, Effect.READ, self._work)]

    async def _work(self, call):
        if call.lines == 3:  # news in the middle of a batch of calls
            self.agent.session.record(Told(text="A job ended.", sender="job"))
        return "one line of output, naïve 日本語\n" * call.lines


class Worker:
    """Calls `work` for `steps` replies. Its summaries say nothing of the task."""

    def __init__(self, steps, seed=0, window=WINDOW, bytes_per_token=3):
        self.window, self.taken, self.largest = window, 0, 0
        self.faults = []
        self.gaps = []  # for each step, the seconds since the one before that were spent outside this model
        self._steps, self._random, self._bytes_per_token = steps, random.Random(seed), bytes_per_token
        self._left, self._outside = time.perf_counter(), 0.0

    async def complete(self, request):
        self._outside += time.perf_counter() - self._left
        try:
            sent = json.dumps([request.messages, [tool.model_dump() for tool in request.tools]], ensure_ascii=False)
            tokens = len(sent.encode()) // self._bytes_per_token
            self.largest = max(self.largest, tokens)
            if tokens > self.window:
                raise Overflow("too long")
            reply = self._step(request.messages) if request.tools else message("assistant", "Work was done. " * 100)
            return Reply(message=reply, usage=Usage(input=tokens, output=100))
        finally:
            self._left = time.perf_counter()

    def _step(self, messages):
        self.gaps.append(self._outside)
        self._outside = 0.0
        if messages[:2] != (message("system", IDENTITY), message("user", TASK)):
            self.faults.append("The task is lost.")
        self.faults.extend(filter(None, [_invalid(messages)]))
        self.taken += 1
        pick = self._random.choice
        sizes = [(pick([1, 10, 60]), pick([0, 3, 20, 20, 100, 5000])) for _ in range(pick([1, 1, 1, 2, 6]))]
        calls = [("work", {"notes": f"step {self.taken} " * notes, "lines": lines}) for notes, lines in sizes]
        return {
            "role": "assistant",
            "tool_calls": [
                {"id": f"{self.taken}.{place}", "function": {"name": name, "arguments": json.dumps(arguments)}}
                for place, (name, arguments) in enumerate(calls if self.taken < self._steps else [("finish", {})])
            ],
        }


async def long_turn(worker, folder):
    """Returns the session's events."""
    role = Role(IDENTITY, Done, [Bench(), Repetition(), Compaction(folder / "outputs")], max_steps=100_000)
    agent = Agent("engineer", role, worker, Log(folder / "events.jsonl"), Budget())
    await agent.run(TASK)
    return agent.session.events
