"""One turn of a schedule, as a run of its own."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline import outfit
from pipeline.errors import BadInput
from pipeline.events import Started
from pipeline.inputs import read_text
from pipeline.report import Report
from pipeline.runs import Run
from pipeline.schedules.fresh import check_fresh
from pipeline.schedules.results import listed
from pipeline.schedules.schedule import Schedule
from pipeline.settings import Settings, load
from pipeline.workplace import workplace
from roles.assistant import NAME
from roles.core.agent import Agent
from roles.core.model import Stalled
from roles.core.permissions import Permissions
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.watchkeeper import watchkeeper
from sandbox.threads import in_thread
from sandbox.workspace import Workspace


def check_folder(schedule: Schedule, workspace: Workspace) -> None:
    """What the work cannot begin without."""
    if not workspace.root.is_dir():
        raise BadInput(f"{workspace.root} is not a folder.")
    needed = {"check": "pyproject.toml", "heartbeat": schedule.text}.get(schedule.kind)
    if needed and not workspace.exists(needed):
        raise BadInput(f"A {schedule.kind} needs {needed}, and {workspace.root} has no such file.")


@dataclass
class Turn:
    schedule: Schedule
    run: Run
    now: float
    changed: set[str] = field(default_factory=set)  # files in the user's folder

    async def take(self, settings: Settings) -> Report:
        self.run.log.append(Started(task="scheduled", description=self.schedule.title))
        settings = _with_todays_bans(settings)
        kit = outfit.kit(settings, Path(self.schedule.folder), self.run.folder)
        check_folder(self.schedule, kit.project)
        work = self._check if self.schedule.kind == "check" else self._assist
        try:
            async with self.run.budget.step():
                report = await work(kit, settings)
        except Stalled as reason:
            report = Report(verdict="fail", reasons=(f"It stopped: {reason}.",))
        reasons = (*report.reasons, *([f"Changed: {listed(sorted(self.changed))}."] if self.changed else ()))
        return report.model_copy(update={"run_id": self.run.id, "reasons": reasons, "usage": self.run.budget.spent})

    async def _check(self, kit: Kit, settings: Settings) -> Report:
        workspace, rules = Workspace(kit.project.root, with_fixtures=True), Permissions(deny=settings.deny)
        readable = (path for path in workspace.paths() if not rules.denying_path(Effect.READ, path))
        files = await in_thread(lambda: {path: workspace.read(path) for path in workspace.within_limits(readable)})
        strict = settings.model_copy(update={"pass_threshold": self.schedule.pass_threshold})
        return await check_fresh(files, strict, self.run.log.note)

    async def _assist(self, kit: Kit, settings: Settings) -> Report:
        schedule, log = self.schedule, self.run.log
        permissions = Permissions(schedule.allow, settings.deny)
        text, grants = schedule.text, schedule.grants()
        if schedule.kind == "heartbeat":
            checklist = kit.project.locate(schedule.text)
            if rule := permissions.denying_path(Effect.READ, checklist):
                raise BadInput(f"The rule `{rule}` forbids reading the checklist.")
            if not (text := read_text(kit.project.root / checklist).strip()):
                return Report(verdict="pass", reasons=("The checklist is empty.",))
            grants = replace(grants, protected=(checklist,))  # or one beat could give orders to the next
        kit.project.watchers.append(lambda change: self.changed.add(change.path))
        async with workplace(kit, settings, log) as (desk, model):
            role = watchkeeper(desk, kit, grants, schedule.allow)
            async with Agent(NAME, role, model, log, self.run.budget, permissions) as agent:
                now = schedule.timing.show(self.now)
                finding = await agent.run(prompt("scheduled_task", kind=schedule.kind, text=text, now=now))
        return Report(verdict="fail" if finding.needs_attention else "pass", reasons=(finding.summary,))


def _with_todays_bans(settings: Settings) -> Settings:
    """A scheduler may have been running for weeks. What the user has denied since then is denied now."""
    today = load({}, dotenv=False)
    bans = {name: (*getattr(settings, name), *getattr(today, name)) for name in ("deny", "deny_package")}
    return settings.model_copy(update=bans)
