"""Read, wait for and stop the commands and subagents that run in the background."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from roles.core.capability import Capability, Command
from roles.core.events import Told
from roles.core.jobs import Jobs
from roles.core.tool import Effect, Tool


class Stop(BaseModel):
    """Stop a background job."""

    id: str


class Output(BaseModel):
    """Show a background job's output so far, or its result."""

    id: str
    wait: int = Field(0, ge=0, le=600, description="seconds to wait for its end")


class JobTools(Capability):
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def tools(self) -> Sequence[Tool[Any]]:
        return (
            Tool("job_output", Output, Effect.READ, self._output, lambda call: call.id),
            Tool("stop_job", Stop, Effect.READ, self._stop, lambda call: call.id, redone=True),
        )

    def commands(self) -> Sequence[Command]:
        return (Command("jobs", "List background jobs. `/jobs ID` shows one; `/jobs stop ID` stops it.", self._show),)

    async def _output(self, call: Output) -> str:
        job = self._jobs.find(self.agent, call.id)
        await job.wait(call.wait)
        return await job.report()

    async def _stop(self, call: Stop) -> str:
        job = self._jobs.find(self.agent, call.id)
        await job.stop()
        return await job.report()

    async def _show(self, text: str) -> str:
        match text.split():
            case []:
                rows = (f"{job.name}  {job.status}  {job.title}" for job in self._jobs.of(self.agent))
                return "\n".join(rows) or "No background jobs."
            case [name] if name != "stop":
                return await self._output(Output(id=name))
            case ["stop", name]:
                report = await self._stop(Stop(id=name))
                news = Told(text=f"The user stopped {name}.", sender="trivet")
                self._jobs.find(self.agent, name).owner.inbox.append(news)
                return report
        return "Use /jobs, /jobs ID or /jobs stop ID."
