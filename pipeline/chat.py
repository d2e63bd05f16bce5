"""A conversation with the assistant, for any channel."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from pipeline import outfit
from pipeline.errors import EXPECTED
from pipeline.flow import carry_out
from pipeline.records import Record
from pipeline.runs import Job, Run
from pipeline.schedules.tool import Scheduling
from pipeline.sessions import OpenSession
from pipeline.settings import Settings
from pipeline.workplace import workplace
from roles.assistant import NAME, assistant
from roles.core.agent import Agent
from roles.core.capability import Capability, Command
from roles.core.permissions import Approver, Permissions
from roles.core.role import Prose
from roles.core.tool import Effect, Tool, ToolError
from sandbox.workspace import Workspace, WorkspaceError


class Chat:
    def __init__(self, id_: str, agent: Agent[Prose]) -> None:
        self.id, self._agent = id_, agent
        own = (Command("help", "List the commands.", self._help), Command("cost", "Show what was spent.", self._cost))
        commands = (*own, *(command for each in agent.role.capabilities for command in each.commands()))
        self.commands = {command.name: command for command in commands}

    async def say(self, text: str) -> str:
        self._agent.budget.renew()  # the budget is for one turn, however long the chat stays open
        return (await self._agent.run(text)).text

    async def command(self, line: str) -> str | None:
        """What to show, or None if the line is a message. One that starts with a path, like /etc/hosts, is."""
        name, _, rest = line.removeprefix("/").partition(" ")
        if not line.startswith("/") or not name.isalpha():
            return None
        self._agent.budget.renew()
        return await self.commands[name].run(rest) if name in self.commands else f"There is no /{name}. Try /help."

    async def _help(self, _: str) -> str:
        return "\n".join(f"/{name:11}{command.help}" for name, command in sorted(self.commands.items()))

    async def _cost(self, _: str) -> str:
        spent = self._agent.budget.spent
        return f"{spent.input:,} tokens in, {spent.output:,} out, cost {spent.price}"


@asynccontextmanager
async def open_chat(session: OpenSession, settings: Settings, approver: Approver) -> AsyncIterator[Chat]:
    kit = outfit.kit(settings, session.workspace, session.folder)
    async with workplace(kit, settings, session.log) as (desk, model):
        role = assistant(desk, kit, _Pipeline(kit.project, settings), Scheduling(kit.project))
        permissions = Permissions(settings.allow, settings.deny, approver)
        agent = Agent(NAME, role, model, session.log, settings.budget(), permissions, session.history(NAME))
        async with agent:
            yield Chat(session.id, agent)


class Build(BaseModel):
    """Have Trivet's architect, engineer and tester build a whole new Python project, tested and with a Dockerfile."""

    description: str = Field(min_length=1, description="complete in itself: they see nothing of this conversation")
    folder: str = Field(description="a new or empty one")


@dataclass
class _Pipeline(Capability):
    workspace: Workspace
    settings: Settings

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("build_project", Build, Effect.EXEC, self._build, self._target, lambda call: call.description),)

    def _target(self, call: Build) -> str:
        try:
            folder = self.workspace.locate(call.folder)
        except WorkspaceError as error:
            raise ToolError(str(error)) from error
        target = self.workspace.root / folder
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise ToolError(f"{folder} is taken. Name a new or empty folder.")
        if rule := self.agent.permissions.denying_path(Effect.WRITE, f"{folder}/"):
            raise ToolError(f"The user's rule `{rule}` forbids this.")
        return folder

    async def _build(self, call: Build) -> str:
        run = Run(self.agent.budget, [self.agent.log.show])
        job = Job(call.description, self.settings, folder=self.workspace.root, delivers=False)
        try:
            report = await carry_out(job, run)
            # Through the workspace, so that /undo covers it.
            folder = self._target(call)
            for path, content in Record(run.folder).project().items():
                if not self.agent.permissions.denying_path(Effect.WRITE, f"{folder}/{path}".removeprefix("./")):
                    self.workspace.write(f"{folder}/{path}", content)
        except EXPECTED as error:
            raise ToolError(f"The run stopped: {error}") from error
        return report.model_dump_json(include={"verdict", "score", "reasons", "failing", "commands", "run_id"})
