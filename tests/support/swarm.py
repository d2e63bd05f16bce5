"""A lead and its team on a large board, through the real agent loop, with an in-process model and an 8k window."""

import asyncio
import json
import random
import re
from collections import Counter

from roles.capabilities.compaction import Compaction
from roles.capabilities.repetition import Repetition
from roles.capabilities.tasks import TaskReader, Tasks
from roles.capabilities.team import AT_WORK, KEY, Team
from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.events import Replied, Returned, Told
from roles.core.log import Log
from roles.core.model import Reply, Stalled, Usage, message
from roles.core.role import Prose, Role
from roles.team import Board

TURN = re.compile(r"Task (\d+) is yours now|You have no task, but")
TOKEN = re.compile(r"letter-\d+")


class Swarm:
    """The model. A teammate sends a message and then finishes, but dies in between at the first try of some tasks."""

    window = 8192

    def __init__(self, teammates=16, tasks=1000, deaths=24, latency=0.0, seed=0):
        self.size, self.latency, self.random = teammates, latency, random.Random(seed)
        earlier = (range(max(1, id_ - 200), id_) for id_ in range(1, tasks + 1))
        self.after = dict(enumerate((self.random.sample(ids, min(len(ids), 2)) for ids in earlier), 1))
        self.deadly = set(self.random.sample(sorted(self.after), deaths))
        self.events, self.faults, self.dead = [], [], set()
        self.finished, self.holders, self.calls = Counter(), {}, Counter()
        self._uncreated, self._spawned, self._ids = list(self.after), 0, 0

    async def run(self, folder):
        def basic():
            return [Repetition(), Compaction(folder / "outputs")]

        self.board = board = Board(folder / "team.sqlite")
        capabilities = [Tasks(board), Team(board, lambda: [TaskReader(board), *basic()]), *basic()]
        log = Log(folder / "events.jsonl", [self.events.append])
        self.lead = Agent("lead", Role("Lead.", Prose, capabilities, max_steps=100_000), self, log, Budget())
        async with self.lead:
            await self.lead.run("Work.")
            self.tally = board.tally()

    async def complete(self, request):
        await asyncio.sleep(self.latency)
        self.calls["summaries" if not request.tools else "lead" if request.agent == "lead" else "teammates"] += 1
        usage = Usage(input=len(json.dumps(request.messages)) // 3)
        calls = request.tools and (self._lead() if request.agent == "lead" else self._teammate(request))
        if not calls:
            return Reply(message=message("assistant", "Work was done."), usage=usage)
        return Reply(message={"role": "assistant", "tool_calls": [self._wire(*call) for call in calls]}, usage=usage)

    def mail(self):
        """Counts of (token, recipient): what `send` accepted, and what reached a session."""
        texts, sent, read = {}, Counter(), Counter()
        for event in self.events:
            if isinstance(event, Replied):
                texts |= {call.id: json.loads(call.arguments).get("text") for call in event.reply.calls}
            elif isinstance(event, Returned) and event.ok and event.caption.startswith("send"):
                sent.update((texts[event.call_id], name) for name in event.text[len("Sent to ") : -1].split(", "))
            elif isinstance(event, Told) and (token := TOKEN.search(event.text)):
                missed = re.search(r"(\w+) left without", event.text)
                read[token[0], missed[1] if missed else event.agent.rpartition("/")[2]] += 1
        return sent, read

    def _lead(self):
        if self._uncreated:
            batch, self._uncreated = self._uncreated[:25], self._uncreated[25:]
            return [("tasks", {"action": "create", "title": f"Part {id_}", "after": self.after[id_]}) for id_ in batch]
        here = [*self.lead.session.kept.get(KEY, {}).values()].count(AT_WORK)
        if len(self.finished) == len(self.after):
            return [("team", {"action": "wait"})] if here else []
        first, self._spawned = self._spawned, self._spawned + self.size - here
        spawns = [("team", {"action": "spawn", "name": f"t{number}"}) for number in range(first, self._spawned)]
        return [*spawns, ("team", {"action": "wait"})]

    def _teammate(self, request):
        name = request.agent.rpartition("/")[2]
        turns = (TURN.match(each["content"]) for each in reversed(request.messages) if each["role"] == "user")
        if not request.messages[0]["content"].startswith(f"You are {name},"):
            self.faults.append(f"{name} has lost its identity")
        if not (id_ := int(next(filter(None, turns))[1] or 0)):
            return [("finish", {"done": True, "report": ""})]
        if self.holders.get(id_) != name:
            if id_ in self.holders or not all(self.finished[earlier] for earlier in self.after[id_]):
                self.faults.append(f"{name} got task {id_} while it was held or blocked")
            self.holders[id_] = name
            others = [each for each in self.board.members() if each != name] or ["lead"]
            to = "*" if id_ % 100 == 0 else self.random.choice(others)
            return [("send", {"to": to, "text": f"letter-{self._ids}"})]
        if id_ in self.deadly:
            self.deadly.remove(id_)
            self.dead.add(self.holders.pop(id_))
            raise self.random.choice([Stalled, RuntimeError])("scripted")
        self.finished[id_] += 1
        return [("finish", {"done": True, "report": f"Did part {id_}. " * 10})]

    def _wire(self, name, arguments):
        self._ids += 1
        return {"id": str(self._ids), "function": {"name": name, "arguments": json.dumps(arguments)}}
