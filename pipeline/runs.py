"""A run: what it is asked to do, and the folder where it is kept."""

import asyncio
import os
import secrets
from base64 import b64decode, b64encode
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_data_path

from pipeline import events
from pipeline.errors import BadInput
from pipeline.report import Report
from pipeline.settings import Settings
from roles.capabilities.memory import Store
from roles.core import log
from roles.core.budget import Budget
from roles.core.events import Event
from sandbox.workspace import Files, Workspace

LOG, LOCK, STOP, PROJECT = "events.jsonl", "lock", "stop", "project"
_RULES = {"max_iterations", "candidates", "strong_model", "pass_threshold", "allow_package", "deny_package"}


@dataclass(frozen=True)
class Job:
    description: str
    settings: Settings
    user_tests: Files = field(default_factory=dict)
    recording: tuple[Event, ...] = ()  # for a replay
    folder: Path = field(default_factory=Path.cwd)  # whose AGENTS.md, skills and memories apply
    delivers: bool = True  # if not, the project is left in the run's own folder

    def started(self, models: Mapping[str, str]) -> events.Started:
        return events.Started(
            description=self.description,
            user_tests={path: b64encode(content).decode() for path, content in self.user_tests.items()},
            models=dict(models),
            rules=self.settings.model_dump(mode="json", include=_RULES),
        )

    @property
    def recorded_versions(self) -> dict[str, str]:
        judged = (event for event in self.recording if isinstance(event, events.Judged))
        return {name: version for event in judged for name, version in event.versions.items()}


def data_folder() -> Path:
    return Path(os.environ.get("TRIVET_DATA_DIR") or user_data_path("trivet"))


def runs_folder() -> Path:
    return data_folder() / "runs"


def memory_store() -> Store:
    return Store(data_folder() / "memory.sqlite")


def new_folder(parent: Path) -> Path:
    """A private one, whose name is the id of a run or a session."""
    folder = parent / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    folder.mkdir(mode=0o700, parents=True)
    return folder


class Run:
    """A folder that holds the log and each role's workspace, whatever becomes of the run."""

    def __init__(self, budget: Budget, listeners: Sequence[log.Listener] = ()) -> None:
        self.folder = new_folder(runs_folder())
        self.id = self.folder.name
        self._lock = FileLock(self.folder / LOCK, thread_local=False)  # tells a live run from one that was killed
        self._lock.acquire()
        self.log = log.Log(self.folder / LOG, listeners)
        self.budget = budget

    async def conduct(self, work: Coroutine[Any, Any, Report]) -> Report:
        """Do the run's work and log its end. A request to stop, from any process, cancels it."""
        task = asyncio.ensure_future(work)
        watch = asyncio.create_task(self._stop_on_request(task))
        report = None
        try:
            report = await task
        except Exception as error:
            report = Report(verdict="error", run_id=self.id, reasons=(str(error),), usage=self.budget.spent)
            raise
        finally:
            watch.cancel()
            try:
                self.log.append(events.Ended(report=report))
            finally:
                self._lock.release()
        return report

    def keep(self, project: Files) -> Path:
        Workspace(self.folder / PROJECT).restore(project)
        return self.folder / PROJECT

    async def _stop_on_request(self, task: asyncio.Task[Report]) -> None:
        while not (self.folder / STOP).exists():  # noqa: ASYNC110 (another process cannot set an event)
            await asyncio.sleep(0.2)
        task.cancel()


def replay_of(run: str | Path, settings: Settings) -> Job:
    """The job that repeats a run, given by its id, its folder or its log."""
    path = next((each for each in (Path(run), Path(run) / LOG, runs_folder() / run / LOG) if each.is_file()), None)
    if path is None:
        raise BadInput(f"There is no run or log called {run}. Runs are kept in {runs_folder()}.")
    recording = tuple(log.read(path, events.KINDS))
    started = next((event for event in recording if isinstance(event, events.Started)), None)
    if started is None:
        raise BadInput(f"{path} ends before its run began, so there is nothing to replay.")
    rules = {name: value for name, value in started.rules.items() if name in _RULES}
    # A log may come from anywhere, so it cannot lift the user's own ban on a package.
    rules["deny_package"] = (*rules.get("deny_package", ()), *settings.deny_package)
    try:
        user_tests = {name: b64decode(content) for name, content in started.user_tests.items()}
        return Job(started.description, Settings.model_validate(settings.model_dump() | rules), user_tests, recording)
    except ValueError as error:
        raise log.UnreadableLog(f"{path} is damaged: its run has impossible settings.") from error
