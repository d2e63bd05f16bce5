"""With several candidates: uses their agreement to sharpen the tests, and picks one to go on with."""

from collections.abc import Sequence

from pipeline.judge import Attempt, Judge, is_users
from pipeline.referee import Referee
from pipeline.stage import Stage
from pipeline.team import Engineers
from pipeline.testers import Testers
from roles.oracle import as_tests, oracle
from roles.prompts import prompt
from validation.agreement import Probe, disagreements, pick, probe, suspects

RULED_TESTS = "tests/test_rulings.py"
PROBE_SECONDS = 20.0
MUTATION_SECONDS = 15.0
MAX_SURVIVORS = 10


class Contest:
    def __init__(self, stage: Stage, judge: Judge, referee: Referee, testers: Testers) -> None:
        self._stage, self._judge, self._referee, self._testers = stage, judge, referee, testers

    async def winner(self, engineers: Sequence[Engineers]) -> Engineers:
        if len(engineers) == 1:
            return engineers[0]
        await self._review_suspects(await self._attempts(engineers))
        behaviour = await self._probe(engineers)
        await self._settle(behaviour)
        attempts = await self._attempts(engineers)
        ranking = [each.candidate for each in pick([attempt.evidence for attempt in attempts], behaviour)]
        # Agreement says nothing of imports or the entry point, so the first that passes outright comes first.
        for chosen in ranking:
            if (await self._judge.assess(attempts[chosen].code)).verdict.passed:
                break
        else:
            chosen = ranking[0]
        scores = ", ".join(f"{attempt.verdict.score:g}%" for attempt in attempts)
        self._stage.log.note(f"The candidates score {scores}. Going on with number {chosen + 1}.")
        await self._close_gaps(attempts[chosen])
        return engineers[chosen]

    async def _attempts(self, engineers: Sequence[Engineers]) -> list[Attempt]:
        return [await self._judge.test(engineer.code) for engineer in engineers]

    async def _review_suspects(self, attempts: Sequence[Attempt]) -> None:
        doubted = [case for case in suspects([attempt.evidence for attempt in attempts]) if not is_users(case)]
        await self._referee.review(doubted, f"All {len(attempts)} independent solutions fail it.")

    async def _probe(self, engineers: Sequence[Engineers]) -> Probe:
        spec, suite, candidates = self._judge.spec, self._judge.suite, [engineer.code for engineer in engineers]
        # One container must hold the packages of them all.
        everything = {
            f"{spec.package}/_{number}/{path}": content
            for number, code in enumerate(candidates)
            for path, content in code.items()
        }
        box = await self._stage.workshop.desk("contest").container({**everything, **suite})
        functions = [f"{module}:{name}" for name, module in spec.homes.items() if module in spec.module_names]
        return await probe(box, candidates, suite, functions, PROBE_SECONDS)

    async def _settle(self, behaviour: Probe) -> None:
        """Inputs on which the candidates differ are ruled on, and become tests."""
        stage, spec = self._stage, self._judge.spec
        if differing := disagreements(behaviour):
            agent = stage.agent("architect on differing inputs", oracle(spec), played_by="architect")
            task = prompt("oracle_task", description=stage.job.description, spec=spec, disagreements=differing)
            if (answer := await stage.turn(agent, task)) and (tests := as_tests(answer.rulings, differing, spec)):
                self._testers.adopt(RULED_TESTS, tests)

    async def _close_gaps(self, attempt: Attempt) -> None:
        """Mutants that survive go to the tester, once."""
        if survivors := (await self._judge.measure(attempt, MUTATION_SECONDS)).survivors:
            await self._testers.mend({}, survivors=survivors[:MAX_SURVIVORS])
