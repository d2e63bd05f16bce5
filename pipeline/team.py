"""What the run asks of each role, and what it takes back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.events import Specified
from pipeline.judge import Attempt, Judge, is_users
from pipeline.stage import Stage
from roles.architect import architect
from roles.capabilities.referee import Referee
from roles.engineer import engineer
from roles.prompts import prompt
from roles.spec import Spec
from roles.suite import USER_TESTS, Place
from roles.tester import Standards, tester
from sandbox.workspace import Files
from validation.gate import Mutant


async def specify(stage: Stage) -> Spec | None:
    job, desk = stage.job, stage.workshop.desk("architect")
    desk.workspace.restore(job.user_tests)
    agent = stage.agent("architect", architect(desk, stage.kit), played_by="architect")
    spec = await stage.turn(agent, prompt("architect_task", description=job.description, user_tests=job.user_tests))
    if spec:
        stage.workshop.stock(spec.package, spec.third_party_packages)
        stage.log.append(Specified(spec=spec))
    return spec


class Engineer:
    def __init__(self, stage: Stage, spec: Spec, referee: Referee, name: str, played_by: str = "engineer") -> None:
        self.name, self._stage, self._spec = name, stage, spec
        self._desk = stage.workshop.desk(name)
        self._agent = stage.agent(name, engineer(spec, self._desk, stage.kit, referee), played_by)

    @property
    def code(self) -> Files:
        return self._desk.workspace.snapshot()

    async def write(self) -> None:
        task = prompt("engineer_task", description=self._stage.job.description, spec=self._spec)
        await self._stage.turn(self._agent, task)

    async def repair(self, code: Files, findings: str) -> None:
        """Starts from `code`, which undoes the engineer's last change if that did not become the best attempt."""
        paths = dict.fromkeys((*(module.path for module in self._spec.modules), *code))
        is_new = not self._agent.session.asked  # it takes over from another
        values = {"description": self._stage.job.description, "spec": self._spec, "paths": paths, "findings": findings}
        task = prompt("engineer_repair", is_new=is_new, undone=self.code != code, **values)
        self._desk.workspace.restore(code)
        await self._stage.turn(self._agent, task)


class Flaw(NamedTuple):
    path: str
    function: str
    reason: str


class Tester:
    def __init__(self, stage: Stage, judge: Judge) -> None:
        self._stage, self._judge, self._spec = stage, judge, judge.spec
        self._desk = stage.workshop.desk("tester")
        self._standards = Standards(self._spec, self._desk.workspace)
        self._agent = stage.agent(
            "tester", tester(self._spec, self._desk, stage.kit, self._standards), played_by="tester"
        )

    async def write(self) -> None:
        task = prompt("tester_task", description=self._stage.job.description, spec=self._spec)
        await self._stage.turn(self._agent, task)
        self._judge.accept(self._desk.workspace.snapshot())

    def adopt(self, path: str, tests: bytes) -> None:
        """Tests from elsewhere, which can be disputed and mended like its own."""
        while self._desk.workspace.exists(path):
            path = path.removesuffix(".py") + "_more.py"
        self._desk.workspace.write(path, tests)
        self._judge.accept(self._desk.workspace.snapshot())

    async def mend_own_faults(self, attempt: Attempt) -> None:
        """Tests that cannot run, and requirements that no test guards. A test that merely fails stays."""
        cases = [case for case in attempt.evidence.cases if not is_users(case)]
        flaws = {Place(case.path, case.function): case.headline for case in cases if case.blame == "test"}
        flaws |= {Place(each.path, ""): each.message for each in attempt.evidence.faults if each.blame == "test"}
        flaws |= {Place(each.path, ""): each.message for each in attempt.problems if each.path.startswith("tests/")}
        flaws = {place: reason for place, reason in flaws.items() if not place.path.startswith(USER_TESTS)}
        guarded = {requirement for case in cases if case.counted for requirement in case.requirements}
        untested = [] if attempt.evidence.faults else [each for each in self._spec.requirements if each not in guarded]
        if flaws or untested:
            await self.mend(flaws, untested=untested)

    async def mend(
        self,
        flaws: Mapping[Place, str],
        *,
        untested: Sequence[str] = (),
        retested: Sequence[str] = (),
        survivors: Sequence[Mutant] = (),
    ) -> None:
        """Only the tests in `flaws` may change. If the tester cannot keep to that, the suite stays as it was."""
        suite = self._desk.workspace.snapshot()
        self._standards.pin(suite, released=flaws)
        listed = [Flaw(*place, reason) for place, reason in flaws.items()]
        task = prompt(
            "tester_mend", spec=self._spec, flaws=listed, untested=untested, retested=retested, survivors=survivors
        )
        if await self._stage.turn(self._agent, task):
            self._judge.accept(self._desk.workspace.snapshot())
            self._judge.disclosure.forget(flaws)
        else:
            self._desk.workspace.restore(suite)
