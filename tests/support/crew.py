"""An agent that talks, with a script for it and for each child, and a user whose answers are scripted too."""

import inspect
import json
from collections import defaultdict, deque

import pytest

from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.events import Returned, Told
from roles.core.log import Log, read
from roles.core.model import Reply, Usage
from roles.core.permissions import Answer, Grants, Permissions
from roles.core.role import Prose, Role
from roles.core.tool import Effect
from sandbox.workspace import Workspace
from tests.support.llm import Say, calls

FREE = Grants(frozenset(Effect), ("*",))
ASKING = Grants(frozenset(Effect), ("*",), ask=frozenset({Effect.WRITE, Effect.EXEC, Effect.NETWORK}))


def call(name, /, **arguments):
    return calls((name, arguments))


def shell(command, **options):
    return call("shell", command=command, **options)


def write(path, content="new\n"):
    return call("write_file", path=path, content=content)


class User:
    """Gives `answers` in order, and then says no. An answer may be a function, for what the user does meanwhile."""

    def __init__(self):
        self.answers, self.questions = [], []

    async def ask(self, question):
        self.questions.append(question)
        answer = await _resolved(self.answers.pop(0) if self.answers else "no")
        return Answer(answer) if isinstance(answer, str) else answer


class Script:
    """A model that answers by the agent's name, which a request on the wire does not carry."""

    window = 100_000

    def __init__(self):
        self.replies, self.requests = defaultdict(deque), defaultdict(list)
        self.otherwise = Say("Done.")

    async def complete(self, request):
        self.requests[request.agent].append(request)
        queue, say = self.replies[request.agent], None
        while not isinstance(say, Say):  # a function may only act, between two replies
            say = await _resolved(queue.popleft() if queue else self.otherwise)
        made = [{"id": id_, "function": {"name": name, "arguments": text}} for id_, name, text in say.wire_calls()]
        return Reply(message={"role": "assistant", "content": say.text, "tool_calls": made}, usage=Usage(output=100))


class Desk:
    def __init__(self, workspace, box):
        self.workspace, self.box = workspace, box

    async def container(self, files):
        return self.box


class Crew:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "project"
        self.root.mkdir()
        self.workspace = Workspace(self.root, hidden=[self.root / ".local/trivet"])
        self.model, self.user, self.budget, self.events = Script(), User(), Budget(), []
        self.log = Log(folder / "events.jsonl", [self.events.append])

    async def hire(self, *capabilities, grants=FREE, allow=(), deny=()):
        """The agent `lead`. It resumes the conversation of any earlier one."""
        history = [event for event in read(self.log.path) if event.agent == "lead"]
        role, permissions = Role("Help.", Prose, capabilities, grants), Permissions(allow, deny, self.user)
        self.agent = Agent("lead", role, self.model, self.log, self.budget, permissions, history)
        return await self.agent.__aenter__()

    async def turn(self, *replies, task="Work."):
        """The texts of the results that `lead` got in this turn."""
        seen = len(self.results())
        self.model.replies["lead"].extend(replies)
        await self.agent.run(task)
        return [result.text for result in self.results()[seen:]]

    async def command(self, line):
        name, _, text = line.removeprefix("/").partition(" ")
        commands = {each.name: each for capability in self.agent.role.capabilities for each in capability.commands()}
        return await commands[name].run(text)

    def results(self, agent="lead"):
        return [event for event in self.events if isinstance(event, Returned) and event.agent == agent]

    def told(self, sender="trivet"):
        return [event.text for event in self.events if isinstance(event, Told) and event.sender == sender]

    def seen_by(self, agent="lead"):
        return json.dumps(self.model.requests[agent][-1].messages, ensure_ascii=False)

    def put(self, files):
        for path, content in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def files(self):
        found = (path for path in self.root.rglob("*") if path.is_file() and not path.is_symlink())
        return {path.relative_to(self.root).as_posix(): path.read_text() for path in found}


@pytest.fixture(name="crew")
async def crew_fixture(tmp_path):
    crew = Crew(tmp_path)
    yield crew
    if hasattr(crew, "agent"):
        await crew.agent.__aexit__()


async def _resolved(value):
    value = value() if callable(value) else value
    return await value if inspect.isawaitable(value) else value
