"""What the run asks of the tester, and what it takes back. Beside a team of engineers, several share the work."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from pipeline.judge import Attempt, Judge, is_users
from pipeline.stage import Stage
from pipeline.team import team_size
from roles.change import Change
from roles.core.concurrency import together
from roles.prompts import prompt
from roles.spec import Spec
from roles.suite import USER_TESTS, Flaw, Place, in_suite, suite_of
from roles.tester import Share, Standards, tester
from sandbox.workspace import Files
from validation.gate import Mutant


class Testers:
    def __init__(self, stage: Stage, judge: Judge) -> None:
        self._judge, self._spec = judge, judge.spec
        self._members = _members(stage, judge.spec)
        self._one_at_a_time = asyncio.Lock()  # several engineers may dispute at once

    async def write(self) -> None:
        await together(*(member.write() for member in self._members))
        self._hand_in()

    def start_from(self, suite: Files) -> None:
        for member in self._members:
            member.start_from({path: content for path, content in suite.items() if self._owner(path) is member})

    def adopt(self, path: str, tests: bytes) -> None:
        """Tests from elsewhere, which can be disputed and mended like their own."""
        while path in self._judge.suite:
            path = path.removesuffix(".py") + "_more.py"
        self._owner(path).desk.workspace.write(path, tests)
        self._hand_in()

    async def mend_own_faults(self, attempt: Attempt) -> None:
        """Tests that cannot run, and requirements that no test guards. A test that merely fails stays."""
        cases = [case for case in attempt.evidence.cases if not is_users(case)]
        flaws = {Place(case.path, case.function): case.headline for case in cases if case.blame == "test"}
        flaws |= {Place(each.path, ""): each.message for each in attempt.evidence.faults if each.blame == "test"}
        flaws |= {Place(each.path, ""): each.message for each in attempt.problems if each.path in attempt.suite}
        flaws = {place: reason for place, reason in flaws.items() if not place.path.startswith(USER_TESTS)}
        guarded = {requirement for case in cases if case.counted for requirement in case.requirements}
        untested = [] if attempt.evidence.faults else [each for each in self._spec.requirements if each not in guarded]
        await self.mend(flaws, untested=dict.fromkeys((*untested, *attempt.unproven)))

    async def mend(
        self,
        flaws: Mapping[Place, str],
        *,
        untested: Collection[str] = (),
        retested: Collection[str] = (),
        survivors: Sequence[Mutant] = (),
    ) -> None:
        """Only the tests in `flaws` may change. If a tester cannot keep to that, its tests stay as they were."""

        async def ask(member: _Tester) -> None:
            own = [Flaw(*place, reason) for place, reason in flaws.items() if self._owner(place.path) is member]
            more = {
                "untested": [each for each in untested if each in member.share.requirements],
                "retested": [each for each in retested if each in member.share.requirements],
                "survivors": survivors if member is self._members[0] else (),
            }
            if (own or any(more.values())) and await member.mend(own, more):
                self._judge.release(own)

        async with self._one_at_a_time:
            await together(*map(ask, self._members))
            self._hand_in()

    def _owner(self, path: str) -> "_Tester":
        owners = (each for each in self._members if any(fnmatchcase(path, pattern) for pattern in each.writable))
        return next(owners, self._members[0])

    def _hand_in(self) -> None:
        self._judge.accept({path: content for member in self._members for path, content in member.suite.items()})


class _Tester:
    def __init__(self, stage: Stage, spec: Spec, name: str, file: str, ids: Sequence[str], *writable: str) -> None:
        self._stage, self._spec = stage, spec
        self.writable = list(writable)
        self.share = Share(file, {id_: spec.requirements[id_] for id_ in ids}, self.writable)
        self.desk = stage.workshop.desk(name, stage.job.original)
        self._standards = Standards(spec, self.desk, self.share)
        self._agent = stage.agent(name, tester(spec, self.desk, stage.kit, self.share, self._standards), "tester")

    @property
    def suite(self) -> Files:
        return suite_of(self.desk.workspace.snapshot())

    def start_from(self, suite: Files) -> None:
        given = self.desk.given
        code = {path: given[path] for path in given.keys() - suite_of(given).keys()}
        self.desk.lay({**code, **{path: text for path, text in suite.items() if self._holds(path)}}, given)

    async def write(self) -> None:
        listed = self._spec.retired if isinstance(self._spec, Change) else ()
        retired = [each.flaw for each in listed if in_suite(each.flaw.path)]
        quoted = self._stage.quoted("tester", self.share.file, *(flaw.path for flaw in retired))
        await self._turn("tester_task", retired, {"description": self._stage.job.description, "quoted": quoted})

    async def mend(self, flaws: Sequence[Flaw], more: Mapping[str, object]) -> bool:
        suite = self.suite
        if not (is_mended := await self._turn("tester_mend", flaws, more)):
            self.start_from(suite)
        return is_mended

    async def _turn(self, template: str, flaws: Sequence[Flaw], values: Mapping[str, object]) -> bool:
        self.writable += {flaw.path for flaw in flaws} - {*self.writable, ""} if self._is_confined else ()
        self._standards.pin(self.suite, released=[Place(flaw.path, flaw.function) for flaw in flaws])
        task = prompt(template, spec=self._spec, share=self.share, flaws=flaws, **values)
        return await self._stage.turn(self._agent, task) is not None

    def _holds(self, path: str) -> bool:
        return path in self.desk.given or not path.startswith(USER_TESTS)

    @property
    def _is_confined(self) -> bool:
        return "tests/*" not in self.writable


def _members(stage: Stage, spec: Spec) -> list[_Tester]:
    ids = list(spec.requirements)
    if isinstance(spec, Change):
        return [_Tester(stage, spec, "tester", spec.test_file, ids, spec.test_file)]
    if (size := min(team_size(stage, spec), len(ids))) == 1:
        return [_Tester(stage, spec, "tester", f"tests/test_{spec.package}.py", ids, "tests/*")]
    members = []
    for number in range(1, size + 1):
        file, share = (
            f"tests/test_{spec.package}_{number}.py",
            ids[len(ids) * (number - 1) // size : len(ids) * number // size],
        )
        members.append(_Tester(stage, spec, f"tester.{number}", file, share, file, f"tests/data_{number}/*"))
    return members
