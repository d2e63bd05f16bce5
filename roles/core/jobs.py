"""Work that goes on while an agent does something else. Its end arrives in the agent's inbox."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from roles.core.agent import Agent
from roles.core.events import Told
from roles.core.tool import ToolError

Peek = Callable[[], Awaitable[str]]


class Job:
    def __init__(self, name: str, owner: Agent[Any], title: str, work: Coroutine[Any, Any, str], peek: Peek) -> None:
        self.name, self.owner, self.title = name, owner, title
        self._peek = peek
        self._started = time.monotonic()
        self._waiting = 0
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self._announce)

    @property
    def status(self) -> str:
        if not self._task.done():
            return f"running for {time.monotonic() - self._started:.0f} s"
        return "stopped" if self._task.cancelled() else "failed" if self._task.exception() else "finished"

    async def report(self) -> str:
        """The result, or else the output so far."""
        has_result = self._task.done() and not self._task.cancelled()
        return self._headed(self._result() if has_result else await self._peek())

    async def wait(self, timeout: float | None = None) -> None:
        """Whoever waits for the end gets no message about it."""
        self._waiting += 1
        try:
            await asyncio.wait([self._task], timeout=timeout)
        finally:
            self._waiting -= 1

    async def stop(self) -> None:
        self._task.cancel()
        await self.wait()

    def _announce(self, task: asyncio.Task[str]) -> None:
        if not self._waiting and not task.cancelled():
            self.owner.inbox.append(Told(text=self._headed(self._result()), sender=self.name))

    def _result(self) -> str:
        error = self._task.exception()
        return str(error) if error else self._task.result()

    def _headed(self, text: str) -> str:
        return f"{self.name} ({self.title}): {self.status}.\n{text}".rstrip()


class Jobs:
    """Shared by the capabilities that start jobs and the one that looks after them."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []

    async def start(self, owner: Agent[Any], title: str, work: Coroutine[Any, Any, str], peek: Peek) -> str:
        """Returns what to tell the model. Cancelling `work` must stop all that it began."""
        job = Job(f"job-{len(self._jobs) + 1}", owner, title, work, peek)
        self._jobs.append(job)
        await asyncio.sleep(0)  # a task that is cancelled before its first step never gets to clean up
        return f"Started {job.name}. You will be told when it ends."

    def of(self, agent: Agent[Any]) -> list[Job]:
        """Its own and its children's."""
        return [job for job in self._jobs if agent in (job.owner, *job.owner.ancestors)]

    def find(self, agent: Agent[Any], name: str) -> Job:
        jobs = {job.name: job for job in self.of(agent)}
        if name not in jobs:
            raise ToolError(f"There is no {name}; jobs do not outlast Trivet. There are: {', '.join(jobs) or 'none'}.")
        return jobs[name]

    async def stop_all(self, agent: Agent[Any]) -> None:
        await asyncio.gather(*(job.stop() for job in self.of(agent)))
