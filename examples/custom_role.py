"""Adds a tool and a role to the agent core: python examples/custom_role.py MODEL FOLDER [API_BASE]"""

import asyncio
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from roles.capabilities.files import FileTools
from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.capability import Capability
from roles.core.log import Log
from roles.core.role import Role
from roles.core.tool import Effect, Tool, ToolError
from roles.models.plain_text import PlainText
from roles.models.provider import ModelOptions, Provider
from sandbox.workspace import Workspace


class CountLines(BaseModel):
    """Count the lines of a file."""  # the model reads this

    path: str


class Counting(Capability):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def tools(self) -> Sequence[Tool[Any]]:
        return [Tool("count_lines", CountLines, Effect.READ, self._count, subject=lambda call: call.path)]

    async def _count(self, call: CountLines) -> str:
        if call.path not in self._workspace.paths():
            raise ToolError(f"There is no {call.path}.")  # a result that the model can act on
        return str(len(self._workspace.read(call.path).splitlines()))


class Finding(BaseModel):
    """Name the longest file."""

    path: str
    lines: int


async def main(name: str, folder: str, api_base: str | None = None) -> None:
    workspace = Workspace(Path(folder))
    # With no grants given, a role can only read: it is not even offered FileTools' write_file.
    surveyor = Role("You are the surveyor. Measure; never guess.", Finding, [FileTools(workspace), Counting(workspace)])
    provider = await Provider.open(name, ModelOptions(api_base=api_base), notify=print)
    model = PlainText(provider, has_tools=provider.has_tools, notify=print)
    with tempfile.TemporaryDirectory() as scratch:
        log = Log(Path(scratch, "events.jsonl"))
        async with Agent("surveyor", surveyor, model, log, Budget(dollars=0.10)) as agent:
            finding = await agent.run("Which Python file is the longest?")
    print(f"{finding.path} has {finding.lines} lines.")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
