"""A shell in the sandbox, over a copy of the workspace."""

import textwrap
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from roles.core.capability import Capability
from roles.core.permissions import Grants
from roles.core.tool import Effect, Tool
from roles.workshop import Desk
from sandbox.workspace import Files, WorkspaceError

MAX_OUTPUT = 12_000  # bytes of each stream


class Command(BaseModel):
    """Run a shell command at the project's root, in a sandbox with no network.
    Imported packages are installed for you. Background processes end with the command."""

    command: str
    timeout: int = Field(30, ge=1, le=300, description="seconds")


class Shell(Capability):
    def __init__(self, desk: Desk, grants: Grants) -> None:
        self._desk, self._grants = desk, grants

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("shell", Command, Effect.EXEC, self._run, lambda call: textwrap.shorten(call.command, 80)),)

    async def _run(self, call: Command) -> str:
        before = self._desk.workspace.snapshot()
        box = await self._desk.container(before)
        await box.reset()
        await box.write(before)
        result = await box.exec(["sh", "-c", call.command], timeout=call.timeout, cap=MAX_OUTPUT)
        discarded = self._keep_changes(before, await box.read())
        ending = f"Stopped after {call.timeout} s." if result.timed_out else f"Exit status {result.status}."
        note = f"Not yours to write, so not kept: {', '.join(discarded[:10])}" if discarded else ""
        return "\n".join(filter(None, (result.stdout.rstrip(), result.stderr.rstrip(), ending, note)))

    def _keep_changes(self, before: Files, after: Files) -> list[str]:
        """The shell has the same grants as the file tools. Returns the paths that fall outside them."""
        discarded = []
        changed = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
        for path in sorted(changed, key=lambda path: path in after):  # deletions first: a file may become a folder
            try:
                if not self._grants.may_write(self._desk.workspace.locate(path)):
                    discarded.append(path)
                elif path in after:
                    self._desk.workspace.write(path, after[path])
                else:
                    self._desk.workspace.delete(path)
            except WorkspaceError:
                discarded.append(path)
        return discarded
