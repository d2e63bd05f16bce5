"""Several engineers on one project. Each module is a task, and whoever claims it owns its file from then on."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from pipeline.engineer import Engineer
from pipeline.events import Claimed
from pipeline.findings import Findings
from pipeline.stage import Stage
from roles.capabilities.referee import Referee
from roles.core.concurrency import together
from roles.engineer import Shared
from roles.prompts import prompt
from roles.source import bare_path
from roles.spec import Spec
from roles.team import Board, Task, serve
from sandbox.workspace import Change, Files

LARGEST = 4  # by default
LINES_EACH = 300  # below this, another engineer costs more in tokens than it saves in time
TRIFLE = 30  # lines; such a module is not worth a model call of its own
MAX_REFERRALS = 2  # in a row


def team_size(stage: Stage, spec: Spec) -> int:
    if stage.job.original:  # a change cuts across modules
        return 1
    fitting = min(sum(module.lines for module in spec.modules) // LINES_EACH, LARGEST)
    return max(min(stage.job.settings.engineers or fitting, len(spec.modules)), 1)


def engineers(stage: Stage, spec: Spec, referee: Referee, name: str) -> "Engineers":
    size = team_size(stage, spec)
    return Engineer(stage, spec, referee, name) if size == 1 else Team(stage, spec, referee, name, size)


class Team:
    def __init__(self, stage: Stage, spec: Spec, referee: Referee, name: str, size: int) -> None:
        self.name, self._stage, self._spec = name, stage, spec
        names = [f"{name}.{number}" for number in range(1, size + 1)]
        # Who gets which task depends on timing, so a replay or a resumed run keeps to the claims in the log.
        self._owners = {claim.path: claim.agent for claim in stage.earlier(Claimed) if claim.agent in names}
        self._unbegun = {module.path for module in spec.modules}
        self._handed_in: dict[str, Files] = {}
        self.members = [Engineer(stage, spec, referee, each, others=_Others(self, each)) for each in names]
        for member in self.members:
            member.desk.workspace.watchers.append(partial(self._on_change, member.name))

    @property
    def code(self) -> Files:
        return dict(sorted(item for files in self._handed_in.values() for item in files.items()))

    def start_from(self, code: Files) -> None:
        self._unbegun.clear()
        for member in self.members:
            member.start_from(code)
            self._handed_in[member.name] = member.code

    async def write(self) -> None:
        with closing(Board()) as board:
            for paths in _tasks(self._spec):
                board.create(" ".join(paths), owner=self._owners.get(paths[0]))
            await together(*(serve(member.name, board, partial(self._write, member)) for member in self.members))

    async def repair(self, findings: Findings) -> None:
        """Each finding goes to the owners of the files that it points to, who may refer it to another."""
        errands = {name: str(share) for name, share in findings.split(self._suspects).items()}
        for _ in range(1 + MAX_REFERRALS):
            referred: dict[str, str] = defaultdict(str)
            called = [member for member in self.members if member.name in errands]
            answers = await together(*(member.repair(errands[member.name]) for member in called))
            for member, answer in zip(called, answers, strict=True):
                self._handed_in[member.name] = member.code
                for each in answer.refer if isinstance(answer, Shared) else ():
                    if (owner := self._owners.get(bare_path(each.path), member.name)) != member.name:
                        told = prompt("engineer_referral", sender=member.name, to=each, findings=errands[member.name])
                        referred[owner] += f"{told}\n\n"
            if not (errands := referred):
                break
            self.start_from(self.code)

    def not_owned_by(self, name: str) -> Iterator[str]:
        return iter(sorted(self._unbegun.union(path for path, owner in self._owners.items() if owner != name)))

    async def _write(self, member: Engineer, task: Task) -> None:
        if not self._stage.budget.exhausted:  # or one member would claim all that is left, also for a resumed run
            paths = task.title.split()
            for path in paths:
                self._claim(member.name, path)
                self._unbegun.remove(path)
            member.start_from(self.code)
            await member.write(*paths)
            self._handed_in[member.name] = member.code

    def _on_change(self, name: str, change: Change) -> None:
        """A file that the spec does not list belongs to whoever writes it first."""
        if change.path not in self._owners:
            self._claim(name, change.path)

    def _claim(self, name: str, path: str) -> None:
        self._owners[path] = name
        if not any(claim.path == path and claim.agent == name for claim in self._stage.logged(Claimed)):
            self._stage.log.append(Claimed(agent=name, path=path))

    def _suspects(self, finding: str) -> set[str]:
        """The owner of the innermost file of a traceback, or else those of the names in use, or else the entry's."""
        if (innermost := max(self._owners, key=finding.rfind)) in finding:
            return {self._owners[innermost]}
        words = set(re.findall(r"\w+", finding)) | set(re.findall(r"\w+(?:\.\w+)+", finding))
        named = [
            module for module in self._spec.modules if words & {*module.definitions, module.name} - {self._spec.package}
        ]
        entries = [module for module in self._spec.modules if module.path.endswith(("/__main__.py", "/__init__.py"))]
        return {self._owners[module.path] for module in named or entries[-1:] or self._spec.modules}


Engineers = Engineer | Team


def _tasks(spec: Spec) -> list[list[str]]:
    """The small ones come last, to fill the gaps."""
    modules = sorted(spec.modules, key=lambda module: -module.lines)
    trifles = [module.path for module in modules if 0 < module.lines < TRIFLE]
    return [*([module.path] for module in modules if module.path not in trifles), *filter(None, [trifles])]


@dataclass(frozen=True)
class _Others:
    team: Team
    name: str

    def __iter__(self) -> Iterator[str]:
        return self.team.not_owned_by(self.name)
