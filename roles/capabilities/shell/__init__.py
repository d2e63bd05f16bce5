"""A shell in the sandbox, over a copy of the workspace."""

import textwrap
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from roles.capabilities.shell.bench import Bench, Run
from roles.capabilities.shell.mirror import Rights
from roles.core.capability import Capability
from roles.core.jobs import Jobs
from roles.core.permissions import Grants
from roles.core.tool import Effect, Tool, ToolError
from roles.workshop import Desk
from sandbox.container import Limits
from sandbox.workspace import WorkspaceError


class Command(BaseModel):
    """Run a POSIX sh command at the project's root, in a sandbox with no network.
    Imported packages are installed for you. Background processes end with the command."""

    command: str = Field(pattern=r"^[^\x00]*$")
    timeout: int = Field(30, ge=1, le=300, description="seconds")


class JobCommand(Command):
    """Run a POSIX sh command at the project's root, in a sandbox with no network.
    Imported packages are installed for you. For a server or a long task set `background`; do not use `&`."""

    background: bool = Field(False, description="return a job id at once; no timeout; later commands can reach it")


class Shell(Capability):
    def __init__(self, desk: Desk, grants: Grants, jobs: Jobs | None = None) -> None:
        """With `jobs`, commands can run in the background."""
        self._grants, self._jobs = grants, jobs
        self._bench = Bench(desk)

    async def open(self) -> None:
        # A child at the same desk works in the same container, so it shares the record of what is there.
        for each in (each for agent in self.agent.ancestors for each in agent.role.capabilities):
            if isinstance(each, Shell) and each._bench.desk is self._bench.desk:
                self._bench = each._bench

    async def close(self) -> None:
        if self._jobs:
            await self._jobs.stop_all(self.agent)

    def tools(self) -> Sequence[Tool[Any]]:
        arguments = JobCommand if self._jobs else Command
        return (Tool("shell", arguments, Effect.EXEC, self._run, _whole, preview=_whole, parts=_parts, redone=True),)

    async def _run(self, call: Command) -> str:
        if self._jobs and isinstance(call, JobCommand) and call.background:
            run = await self._start(call.command, Limits.lifetime)
            return await self._jobs.start(self.agent, textwrap.shorten(call.command, 80), run.finish(), run.peek)
        return await (await self._start(call.command, call.timeout)).finish()

    async def _start(self, command: str, timeout: float) -> Run:
        rights = Rights(self.agent.permissions, (self._grants, self.agent.role.grants))
        try:
            return await self._bench.start(command, timeout, rights)
        except WorkspaceError as error:
            hint = "The user can keep a folder out of the sandbox with a deny rule such as read(data/*)."
            raise ToolError(f"Not run. {error} {hint}") from error


def _whole(call: Command) -> str:
    return call.command


def _parts(call: Command) -> Sequence[str] | None:
    from roles.capabilities.shell.parts import parts  # loads tree-sitter, which a run without rules never needs

    return parts(call.command)
