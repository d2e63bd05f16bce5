"""What the run asks of an engineer, and what it takes back."""

from collections.abc import Iterable

from pipeline.stage import Stage
from roles.capabilities.referee import Referee
from roles.engineer import Written, engineer
from roles.prompts import prompt
from roles.spec import Spec
from sandbox.workspace import Files, differing


class Engineer:
    def __init__(
        self,
        stage: Stage,
        spec: Spec,
        referee: Referee,
        name: str,
        played_by: str = "engineer",
        others: Iterable[str] | None = None,
    ) -> None:
        self.name, self._stage, self._spec = name, stage, spec
        self.desk = stage.workshop.desk(name, stage.job.original)
        self.is_undone = False  # whether it has yet to hear that its last change was dropped
        self._in_team = others is not None
        self._agent = stage.agent(name, engineer(spec, self.desk, stage.kit, referee, others), played_by)

    @property
    def members(self) -> list["Engineer"]:
        return [self]

    @property
    def code(self) -> Files:
        return self._own(self.desk.workspace.snapshot())

    def start_from(self, code: Files) -> None:
        """Puts `code` on its desk, in place of its last change if that did not become the best attempt."""
        own, original = self._own(code), self._stage.job.original
        self.is_undone |= bool(self.desk.own()) and self.code != own
        rest = {**differing(original, self._own(original)), **differing(code, own)}
        self.desk.lay({**rest, **own}, given={**rest, **original})

    async def write(self, *paths: str) -> None:
        """The whole spec, unless it is given some of its modules."""
        paths = paths or tuple(module.path for module in self._spec.modules)
        await self._turn("engineer_task", paths=paths, quoted=self._stage.quoted("engineer", *paths, "README.md"))

    async def repair(self, findings: object) -> Written | None:
        listed = (module.path for module in self._spec.modules if self._agent.role.grants.may_write(module.path))
        paths = dict.fromkeys((*listed, *self.desk.own()))
        undone, self.is_undone = self.is_undone, False
        return await self._turn("engineer_repair", undone=undone, paths=paths, findings=findings)

    async def _turn(self, template: str, **values: object) -> Written | None:
        setting = {"description": self._stage.job.description, "spec": self._spec, "in_team": self._in_team}
        task = prompt(template, is_new=not self._agent.session.asked, **setting, **values)
        return await self._stage.turn(self._agent, task)

    def _own(self, files: Files) -> Files:
        return {path: content for path, content in files.items() if self._agent.role.grants.may_write(path)}
