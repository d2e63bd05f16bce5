"""A loopback model that gives a recorded first-try pass at a fixed token rate, to a team of any size."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from pipeline.events import Claimed, Started
from pipeline.records import Record
from pipeline.runs import recording_at
from roles.core.agent import FINISH
from roles.core.events import Event, Replied
from roles.core.model import Reply, Usage
from sandbox.workspace import Files
from tests.support.llm import ModelServer, Say, role_of

RATE, LATENCY = 80.0, 1.0  # tokens a second, and seconds before the first


class Paced(ModelServer):
    """A module gets the replies that were recorded for it, whoever claims it. One who has several gets them merged."""

    def __init__(self, recording: Path, rate: float = RATE) -> None:
        super().__init__()
        events, self._rate = recording_at(recording), rate
        self.description = next(event.description for event in events if isinstance(event, Started))
        self.turns: dict[str, list[Reply]] = defaultdict(list)  # by module, or else by agent
        self.conversations: dict[str, list[dict]] = defaultdict(list)  # each agent's requests
        self.busy: Counter[str] = Counter()  # seconds, for each agent
        self.output = 0
        claims: dict[str, str] = {}
        for event in events:
            if isinstance(event, Claimed) and event.path in self.turns["architect"][-1].calls[-1].arguments:
                claims[event.agent] = event.path
            elif isinstance(event, Replied):
                self.turns[claims.get(event.agent, event.agent)].append(event.reply)

    @property
    def critical_path(self) -> float:
        architect, *others = self.busy.values()
        return architect + max(others)

    def answer(self, body: dict) -> Say:
        role, messages = role_of(body), body["messages"]
        since = list(takewhile(lambda message: message["role"] != "user", reversed(messages)))
        step, task = sum(message["role"] == "assistant" for message in since), messages[-len(since) - 1]["content"]
        reply = chained([self.turns[key] for key in self._keys(role, task)])[step]
        delay = LATENCY + reply.usage.output / self._rate
        self.conversations[agent := json.dumps(messages[:2])].append(body)
        self.busy[agent] += delay
        self.output += reply.usage.output
        return Say(reply.text, tuple((call.name, call.arguments) for call in reply.calls), delay=delay)

    def _keys(self, role: str, task: str) -> list[str]:
        if role == "engineer" and role not in self.turns:
            return [path for path in re.search(r"Write (.+)\.$", task)[1].split(", ") if path in self.turns]
        number = re.search(r"Write tests/\S+_(\d+)\.py", task) if role == "tester" else None
        return [f"tester.{number[1]}"] if number else [key for key in self.turns if key.startswith(role)]


def chained(turns: list[list[Reply]]) -> list[Reply]:
    """As one turn, in which the reply that ended one of them also begins the next."""
    replies = list(turns[0])
    for first, *rest in turns[1:]:
        last = replies.pop()
        calls = [call for call in last.message["tool_calls"] if call["function"]["name"] != FINISH]
        message = {"role": "assistant", "tool_calls": [*calls, *first.message["tool_calls"]]}
        replies += [Reply(message=message, usage=Usage(output=last.usage.output + first.usage.output)), *rest]
    return replies


@dataclass(frozen=True)
class Outcome:
    seconds: float  # from the command's start to its exit
    events: list[Event]
    project: Files


def develop(server: Paced, *flags: str) -> Outcome:
    """Through the command line, litellm and the engine."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pipeline", "--description-file", "-", "--json", "--search", "false", *flags]
        command += ["--model", "openai/paced", "--api-base", server.url]
        environment, began = os.environ | {"TRIVET_DATA_DIR": folder}, time.monotonic()
        done = subprocess.run(
            command, input=server.description, cwd=folder, env=environment, text=True, capture_output=True
        )
        seconds, report = time.monotonic() - began, json.loads(done.stdout)
        assert (report["verdict"], report.get("iterations")) == ("pass", 1), done.stderr
        record = Record(Path(folder, "runs", report["run_id"]))
        return Outcome(seconds, record.events(), record.project())
