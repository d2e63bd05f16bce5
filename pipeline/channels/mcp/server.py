"""The tools `run`, `check` and `deps`. The calling model reads their docstrings."""

import asyncio
import inspect
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import AfterValidator, Field

from pipeline.channels.headlines import headline
from pipeline.channels.mcp.calls import Calls, Tell
from pipeline.channels.mcp.results import Findings, Imports
from pipeline.check import check_project
from pipeline.delivery import check_target
from pipeline.demos import RECORDINGS, Demo
from pipeline.deps import trace_imports
from pipeline.errors import BadInput
from pipeline.flow import carry_out
from pipeline.inputs import MAX_TEXT, read_user_tests
from pipeline.report import Report
from pipeline.runs import Job, Run, replay_of
from pipeline.settings import Settings
from roles.core.events import Event
from sandbox.engine import uninterrupted


def _absolute(path: Path) -> Path:
    """The caller cannot know the server's working folder."""
    if not (path := Path(expanduser(path))).is_absolute():
        raise ValueError("give an absolute path")
    return path


Folder = Annotated[Path, AfterValidator(_absolute)]
Project = Annotated[Folder, Field(description="The absolute path of a Python project.")]
Threshold = Annotated[float | None, Field(ge=0, le=100, description="The percentage of tests that must pass.")]


@dataclass(frozen=True)
class Tools:
    """The model, the budget and the rules on packages are the user's: no call can change them."""

    settings: Settings
    check_settings: Settings  # without `.env`, or a project could set its own threshold
    calls: Calls = field(default_factory=Calls)

    async def run(
        self,
        context: Context[Any, Any],
        description: Annotated[str, Field(max_length=MAX_TEXT, description="What to build, complete in itself.")] = "",
        demo: Annotated[Demo | None, Field(description="Instead, replay this example, with no key or cost.")] = None,
        output_dir: Annotated[Folder | None, Field(description="The absolute path of a new or empty folder.")] = None,
        tests: Annotated[Folder | None, Field(description="The absolute path of tests that must all pass.")] = None,
    ) -> Report:
        """Turn a description into a new, tested Python project with a Dockerfile.

        One agent writes the code and another the tests, and the verdict comes from running them in a container. It
        takes minutes and spends the user's model budget. The result's `output_dir` holds the project and a REPORT.md,
        also after a fail. No existing file is changed.
        """

        async def work(tell: Tell) -> Report:
            def show(event: Event) -> None:
                if line := headline(event):
                    tell(line)

            job = self._job(description.strip(), demo, output_dir, tests)
            return await carry_out(job, Run(job.settings.budget(), [show]))

        return await self.calls.answer(context, work)

    async def check(self, context: Context[Any, Any], folder: Project, pass_threshold: Threshold = None) -> Findings:
        """Run a Python project's pytest suite in a container, and judge both the code and the tests.

        A test that cannot fail does not count. After a pass, `strength` lists changes to the code that no test
        noticed. It calls no model and changes no file.
        """
        threshold = self.check_settings.pass_threshold if pass_threshold is None else pass_threshold
        settings = self.check_settings.model_copy(update={"pass_threshold": threshold})

        async def work(tell: Tell) -> Findings:
            notes: list[str] = []
            return Findings.of(await check_project(folder, settings, notes.append, tell), threshold, notes)

        return await self.calls.answer(context, work)

    async def deps(
        self,
        context: Context[Any, Any],
        folder: Project,
        python: Annotated[str | None, Field(description="Whose standard library counts, such as 3.12.")] = None,
        offline: Annotated[bool, Field(description="Use only the built-in table and the cache.")] = False,
    ) -> Imports:
        """Find the package behind each import of a Python project, and flag those that are missing or suspicious.

        It runs none of the project's code and changes no file.
        """

        async def work(_: Tell) -> Imports:
            return Imports.of(await trace_imports(folder, self.settings, python, offline=offline))

        return await self.calls.answer(context, work)

    def _job(self, description: str, demo: Demo | None, output_dir: Path | None, tests: Path | None) -> Job:
        if bool(description) == bool(demo) or (demo and tests):
            raise BadInput("Give either a description, with tests if you have any, or a demo.")
        if output_dir:
            check_target(output_dir)
        settings = self.settings.model_copy(update={"output_dir": output_dir})
        if demo:
            job = replay_of(RECORDINGS / f"{demo}.jsonl", settings)
        else:
            job = Job(description, settings, read_user_tests(tests) if tests else {})
        return replace(job, delivers=bool(output_dir))


def server(tools: Tools) -> MCPServer:
    made = MCPServer("trivet", version=version("trivet"), log_level="WARNING")
    for tool, reads_only in ((tools.run, False), (tools.check, True), (tools.deps, True)):
        hints = ToolAnnotations(read_only_hint=reads_only, destructive_hint=False)
        made.add_tool(tool, description=inspect.getdoc(tool), annotations=hints)
    return made


async def serve(tools: Tools) -> None:
    """Until the client closes standard input, or until cancelled, which leaves the transport reading."""
    try:
        await asyncio.shield(server(tools).run_stdio_async())  # if cancelled, it would wait for one more line
    finally:
        await uninterrupted(tools.calls.close())
