import pytest
from pydantic import BaseModel

from roles.capabilities.files import FileTools
from roles.capabilities.repetition import Repetition
from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.events import Returned
from roles.core.log import Log
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.core.tool import Effect
from roles.models import provider
from roles.models.plain_text import PlainText
from roles.models.provider import ModelOptions, Provider
from sandbox.workspace import Workspace
from tests.support.llm import ModelServer


class Done(BaseModel):
    """Finish."""


class Rig:
    """An agent with file tools, which reaches a scripted server through litellm."""

    def __init__(self, folder, server):
        self.server = server
        self.root = folder / "workspace"
        self.root.mkdir()
        self.events, self.notes = [], []
        self.log = Log(folder / "events.jsonl", [self.events.append])
        self.budget = Budget()

    async def agent(self, model="openai/mock", *, answer=Done, writable=("*",), extra=(), has_tools=True, **options):
        inner = await Provider.open(model, ModelOptions(api_base=self.server.url, **options), self.notes.append)
        grants = Grants(frozenset(Effect if writable else [Effect.READ]), writable)
        role = Role("You are the engineer.", answer, (FileTools(Workspace(self.root)), Repetition(), *extra), grants)
        model = PlainText(inner, has_tools=has_tools, notify=self.notes.append)
        return Agent("engineer", role, model, self.log, self.budget)

    async def run(self, *replies, task="Work.", **options):
        self.server.script(engineer=replies)
        return await (await self.agent(**options)).run(task)

    @property
    def results(self):
        return [event for event in self.events if isinstance(event, Returned)]

    @property
    def requests(self):
        return self.server.requests["engineer"]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(provider, "FIRST_PAUSE_S", 0.01)
    for key in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY"):
        monkeypatch.delenv(key, raising=False)
    with ModelServer() as server:
        yield Rig(tmp_path, server)
