"""Runs commands at a desk: the workspace goes in before each one, and its changes come back after."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from roles.capabilities.shell.mirror import Mirror, Rights, survey
from roles.core.tool import ToolError
from roles.workshop import Desk
from sandbox.container import Command, Result
from sandbox.engine import uninterrupted
from sandbox.threads import in_thread
from sandbox.workspace import Version

MAX_OUTPUT = 12_000  # bytes of each stream
MAX_RUNNING = 8
OLD_PACKAGES = "The imports have changed, but new packages are installed only once no background command is running."


@dataclass(frozen=True)
class Run:
    command: Command
    timeout: float
    remark: str
    settle: Callable[[], Awaitable[list[str]]]

    async def peek(self) -> str:
        return _output(await self.command.peek())

    async def finish(self) -> str:
        """If cancelled, the command dies, and what it changed until then is kept."""
        try:
            result = await self.command.wait()
        finally:
            self.command.kill()
            notes = await uninterrupted(self.settle())
        ending = f"Stopped after {self.timeout:g} s." if result.timed_out else f"Exit status {result.status}."
        return "\n".join(filter(None, (_output(result), ending, *notes, self.remark)))


class Bench:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._mirror: Mirror | None = None
        self._running: list[Rights] = []
        self._copying = asyncio.Lock()

    async def start(self, line: str, timeout: float, rights: Rights) -> Run:
        async with self._copying:
            if len(self._running) >= MAX_RUNNING:
                raise ToolError(f"{MAX_RUNNING} commands are running already. Stop one first.")
            tree = await in_thread(survey, self.desk.workspace, rights)
            box = await self.desk.container({path: it.content for path, it in tree.items() if isinstance(it, Version)})
            # While a command runs, later ones stay in its container, where they can reach it.
            if not self._mirror or (box is not self._mirror.box and not self._running):
                self._mirror = Mirror(self.desk.workspace, box)
            mirror = self._mirror
            await uninterrupted(mirror.push(tree))
            command = mirror.box.spawn(["sh", "-c", line], timeout=timeout, cap=MAX_OUTPUT)
            self._running.append(rights)
        return Run(command, timeout, "" if box is mirror.box else OLD_PACKAGES, lambda: self._settle(mirror, rights))

    async def _settle(self, mirror: Mirror, rights: Rights) -> list[str]:
        async with self._copying:
            try:
                # Any running command may have made a change, so each of them must have the right to it.
                return await mirror.pull(lambda path: all(each.may_write(path) for each in self._running))
            finally:
                self._running.remove(rights)


def _output(result: Result) -> str:
    return "\n".join(filter(None, (result.stdout.rstrip(), result.stderr.rstrip())))
