"""A run: what it is asked to do, and the folder where it is kept."""

import asyncio
import os
import re
import secrets
from base64 import b64decode, b64encode
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from pipeline import events
from pipeline.errors import BadInput
from pipeline.report import Report
from pipeline.settings import RIGHTS, Settings
from roles.capabilities.memory import Store
from roles.core import log
from roles.core.budget import Budget
from roles.core.events import Event, Replied, Told
from roles.core.model import Usage
from roles.core.past import Past
from sandbox.workspace import Files, Workspace

LOG, LOCK, STOP, PROJECT, ORIGINAL = "events.jsonl", "lock", "stop", "project", "original"
_RULES = {
    "max_iterations",
    "engineers",
    "candidates",
    "strong_model",
    "pass_threshold",
    "allow_package",
    "deny_package",
}


@dataclass(frozen=True)
class Job:
    description: str
    settings: Settings
    user_tests: Files = field(default_factory=dict)
    recording: tuple[Event, ...] = ()  # for a replay
    folder: Path = field(default_factory=Path.cwd)  # whose AGENTS.md, skills and memories apply
    delivers: bool = True  # if not, the project is left in the run's own folder
    review: bool = False  # whether to pause once there is a spec
    original: Files = field(default_factory=dict)  # for a revision: the project in `folder`
    source: Path | None = None  # of the recording

    def started(self, models: Mapping[str, str]) -> events.Started:
        settings = self.settings
        # Rights are read anew from the config file. An address may hold a password or a key.
        choices = settings.model_dump(mode="json", include=settings.model_fields_set - _RULES - RIGHTS)
        choices["api_base"] = settings.api_base and re.sub(r"(?<=//)[^/]*@|\?.*", "", settings.api_base)
        choices["output_dir"] = settings.output_dir and str(Path(os.path.expanduser(settings.output_dir)).resolve())
        choices |= {f"{role}_model": name for role, name in models.items() if not self.recording}
        return events.Started(
            task="revise" if self.original else "build",
            description=self.description,
            user_tests={path: b64encode(content).decode() for path, content in self.user_tests.items()},
            models=dict(models),
            rules=settings.model_dump(mode="json", include=_RULES),
            choices=choices,
            folder=str(self.folder.resolve()),
            delivers=self.delivers,
            review=self.review,
            recording=str(self.source.resolve()) if self.source else None,
        )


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

    def __init__(self, budget: Budget, listeners: Sequence[log.Listener] = (), resuming: Path | None = None) -> None:
        self.folder = resuming or new_folder(runs_folder())
        self.id, self.budget = self.folder.name, budget
        self._lock = FileLock(self.folder / LOCK, thread_local=False)  # tells a live run from one that was killed
        try:
            self._lock.acquire(timeout=1)  # whoever lists the runs holds it for a moment
        except Timeout:
            raise BadInput(f"Run {self.id} is still running.") from None
        (self.folder / STOP).unlink(missing_ok=True)
        logged = log.read(self.folder / LOG, events.KINDS) if resuming else []
        self.log = log.Log(self.folder / LOG, listeners, resume=bool(resuming))

        saved = max((place + 1 for place, event in enumerate(logged) if _saves(event)), default=0)
        self.past = Past(logged, saved)
        self.checkpoint = last if saved and isinstance(last := logged[saved - 1], events.Judged) else None
        idle = takewhile(lambda event: not isinstance(event, Told), logged[saved:])  # until a turn begins
        endings = (event.report for event in idle if isinstance(event, events.Ended))
        self.has_given_up = any(report and report.verdict == "fail" for report in endings)
        budget.spent += sum((event.reply.usage for event in logged if isinstance(event, Replied)), Usage())
        starts = sum(isinstance(event, events.Started) for event in logged)
        self.work = self.folder / (f"work-{starts + 1}" if starts else "work")  # the roles' desks, empty at first

    def start(self, job: Job, models: Mapping[str, str]) -> None:
        """From here on, the run can be resumed."""
        Workspace(self.folder / ORIGINAL).restore(job.original)
        self.log.append(job.started(models))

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
        if (self.folder / PROJECT).exists():  # from before the run was resumed; the user may have worked in it
            (self.folder / PROJECT).rename(self.folder / f"{PROJECT}-before-{self.work.name}")
        Workspace(self.folder / PROJECT).restore(project)
        return self.folder / PROJECT

    async def _stop_on_request(self, task: asyncio.Task[Report]) -> None:
        while not (self.folder / STOP).exists():  # noqa: ASYNC110 (another process cannot set an event)
            await asyncio.sleep(0.2)
        task.cancel()


def _saves(event: Event) -> bool:
    """Whether it holds the outcome of all the turns before it."""
    is_checkpoint = isinstance(event, events.Judged) and event.checkpoint is not None
    return is_checkpoint or isinstance(event, events.Proposed | events.Specified)


def recording_at(path: Path) -> tuple[Event, ...]:
    return tuple(log.read(path, events.KINDS))


def replay_of(run: str | Path, settings: Settings) -> Job:
    """The job that repeats a run, given by its id, its folder or its log."""
    path = next((each for each in (Path(run), Path(run) / LOG, runs_folder() / run / LOG) if each.is_file()), None)
    if path is None:
        raise BadInput(f"There is no run or log called {run}. Runs are kept in {runs_folder()}.")
    recording = recording_at(path)
    started = next((event for event in reversed(recording) if isinstance(event, events.Started)), None)
    if started is None:
        raise BadInput(f"{path} ends before its run began, so there is nothing to replay.")
    if started.task != "build":
        raise BadInput(f"{path} is not the log of a run that built a new project. Only those can be replayed.")
    rules = {name: value for name, value in started.rules.items() if name in _RULES}
    # A log may come from anywhere, so it cannot lift the user's own ban on a package.
    rules["deny_package"] = (*rules.get("deny_package", ()), *settings.deny_package)
    try:
        user_tests = {name: b64decode(content) for name, content in started.user_tests.items()}
        chosen = Settings.model_validate(settings.model_dump(exclude_unset=True) | rules)
        return Job(started.description, chosen, user_tests, recording, source=path)
    except ValueError as error:
        raise log.UnreadableLog(f"{path} is damaged: its run has impossible settings.") from error
