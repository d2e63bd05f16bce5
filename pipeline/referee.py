"""Stands between the engineer and the tests: says what fails, and has disputes ruled on."""

import asyncio
from collections.abc import Sequence

from pipeline.findings import Findings
from pipeline.judge import Attempt, Judge, is_users
from pipeline.report import Ruled
from pipeline.stage import Stage
from pipeline.testers import Testers
from pipeline.user_examples import in_description
from roles.arbiter import arbiter
from roles.core.tool import ToolError
from roles.prompts import prompt
from roles.suite import Flaw, Place, excerpt, in_suite
from sandbox.engine import digest
from sandbox.workspace import Files
from validation.gate import CaseResult

_NOT_RUN = ("unreached", "skipped")


class Referee:
    def __init__(self, stage: Stage, judge: Judge, testers: Testers) -> None:
        self.rulings = stage.logged(Ruled)
        self._stage, self._judge, self._testers = stage, judge, testers
        self._latest: Attempt | None = None
        self._hearing = asyncio.Lock()  # engineers of a team may dispute the same test at once

    def findings(self, attempt: Attempt) -> Findings:
        """What the engineer can mend."""
        self._latest = attempt
        problems = [str(each) for each in attempt.problems if each.path not in attempt.suite]
        problems += [f"{each.path}: {each.message}" for each in attempt.evidence.faults if each.blame == "code"]
        problems += [f"The image did not build: {attempt.build_log}"] if attempt.build_log else []
        problems += self._judge.code_faults(attempt)
        examples = {name: answer for name, answer in attempt.answers.items() if not answer.passed}
        return Findings(self._judge.spec, attempt.suite, problems, *self._failures(attempt), examples)

    async def check(self, code: Files) -> str:
        self._current()
        attempt = await self._judge.assess(code)
        heading = "The project passes." if attempt.verdict.passed else "The project does not pass yet."
        return f"{heading}\n{self.findings(attempt) or 'Nothing is left for you to mend.'}"

    async def dispute(self, subject: str, claim: str) -> str:
        async with self._hearing:
            return await self._hear(subject, claim)

    async def _hear(self, subject: str, claim: str) -> str:
        shown, held = self._failures(self._current())
        if subject in self._judge.examples:
            return await self._dispute_example(subject, claim)
        if bent := [fault for fault in self._judge.code_faults(self._current()) if f"dispute {subject}:" in fault]:
            return await self._dispute_doctests(subject, "\n".join(bent), claim)
        name = subject.partition("[")[0].rpartition("::")[2]
        named = [case for case in shown if case.function.rpartition("::")[2] == name]
        if not (cases := named or [case for case in held if subject == case.requirements[0]]):
            raise ToolError(f"{subject} is not a failing test, an example, or a requirement with held-back failures.")
        if any(map(is_users, cases)):
            raise ToolError("The user wrote this test. It cannot be disputed.")
        rulings = await self.review(cases, claim)
        # The reasons could give away held-back inputs.
        reasons = "" if any(case.function in {each.function for each in cases} for case in held) else _reasons(rulings)
        if any(ruling.upheld for ruling in rulings):
            remedy = "the test was sent back to the tester" if in_suite(cases[0].path) else "mend the doctest yourself"
            return f"Upheld: {remedy}. {reasons}"
        return f"Rejected: the test stands, so mend the code. {reasons}"

    async def review(self, cases: Sequence[CaseResult], claim: str) -> list[Ruled]:
        """Have each test ruled on, and those that are wrong rewritten."""
        rulings = {}
        for place, case in {Place(case.path, case.function): case for case in cases}.items():
            exhibit = excerpt(self._judge.suite, {place}, with_data=True)
            # A test that is inherited or generated has no source of its own, and a doctest's is in the code.
            exhibit = exhibit or self._judge.suite.get(place.path, b"").decode(errors="replace") or case.detail
            rulings[place] = await self._rule(place.function, exhibit, claim)
        wrong = {place: f"ruled wrong. {each.reason}" for place, each in rulings.items() if each.upheld}
        self._judge.release([Flaw(*place, reason) for place, reason in wrong.items() if not in_suite(place.path)])
        await self._testers.mend({place: reason for place, reason in wrong.items() if in_suite(place.path)})
        return list(rulings.values())

    async def _dispute_doctests(self, path: str, exhibit: str, claim: str) -> str:
        if not (ruling := await self._rule(f"the doctests of {path}", exhibit, claim)).upheld:
            return f"Rejected: put them back, and mend the code. {ruling.reason}"
        self._judge.release([Flaw(path, "", f"ruled wrong. {ruling.reason}")])
        return f"Upheld: your version may stay. {ruling.reason}"

    async def _dispute_example(self, name: str, claim: str) -> str:
        example = self._judge.examples[name]
        if in_description(example, self._stage.job.description):
            raise ToolError("The user wrote this example. It cannot be disputed.")
        ruling = await self._rule(f"example {name}", example.model_dump_json(indent=1, exclude_defaults=True), claim)
        if not ruling.upheld:
            return f"Rejected: the example stands, so mend the code. {ruling.reason}"
        if ruling.right_output:
            self._judge.examples[name] = example.model_copy(update={"output": ruling.right_output})
            return f"Upheld: it now expects {ruling.right_output}. {ruling.reason}"
        del self._judge.examples[name]
        return f"Upheld: the example is withdrawn. {ruling.reason}"

    async def _rule(self, subject: str, exhibit: str, claim: str) -> Ruled:
        """Asking again cannot bring another answer."""
        stage, version = self._stage, digest(exhibit.encode(errors="replace"))
        earlier = [ruled for ruled in self.rulings if ruled.subject == subject]
        if known := next((ruled for ruled in earlier if ruled.exhibit == version), None):
            return known
        values = {"description": stage.job.description, "subject": subject, "exhibit": exhibit, "claim": claim}
        name = f"architect on {subject}" + (f" ({len(earlier) + 1})" if earlier else "")
        task = prompt("arbiter_task", spec=self._judge.spec, **values)
        if not (ruling := await stage.turn(stage.agent(name, arbiter(), played_by="architect"), task)):
            return Ruled(subject=subject, claim=claim, upheld=False, reason="No ruling was given.")
        said = ruling.model_dump(include={"reason", "right_output"})
        self.rulings.append(Ruled(subject=subject, claim=claim, upheld=ruling.is_wrong, exhibit=version, **said))
        stage.log.append(self.rulings[-1])
        return self.rulings[-1]

    def _failures(self, attempt: Attempt) -> tuple[list[CaseResult], list[CaseResult]]:
        failing = [case for case in attempt.evidence.cases if not case.passed and case.outcome not in _NOT_RUN]
        shown, held = self._judge.disclosure.split([case for case in failing if not is_users(case)])
        return [*filter(is_users, failing), *shown], held

    def _current(self) -> Attempt:
        if self._latest is None:
            raise ToolError("The tests are still being written. Finish, and you will be told if anything fails.")
        return self._latest


def _reasons(rulings: Sequence[Ruled]) -> str:
    return " ".join(ruling.reason for ruling in rulings)
