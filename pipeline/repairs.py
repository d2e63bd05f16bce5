"""The rounds of repair. Each ends with a checkpoint, from which a resumed run goes on."""

from dataclasses import dataclass
from typing import Self

from pipeline.engineer import Engineer
from pipeline.events import Judged, Standing
from pipeline.judge import Attempt, Judge
from pipeline.referee import Referee
from pipeline.stage import Stage
from pipeline.team import Engineers, engineers
from pipeline.testers import Testers
from roles.core.concurrency import together
from roles.core.model import ProviderError

PATIENCE = 2  # rounds without progress
STRONG = "strong-engineer"


@dataclass
class Repairs:
    stage: Stage
    judge: Judge
    referee: Referee
    testers: Testers
    engineer: Engineers
    best: Attempt
    rounds: int = 0  # by this engineer
    idle: int = 0
    outage: str = ""  # of the provider, which must not cost the user the attempt that they have paid for

    @classmethod
    async def resumed(cls, stage: Stage, judge: Judge, referee: Referee, testers: Testers, judged: Judged) -> Self:
        assert judged.checkpoint
        standing, code = judged.checkpoint.standing, judge.restore(judged, judged.checkpoint)
        testers.start_from(judge.suite)
        name, spec = standing.engineer, judge.spec
        engineer = _strong(stage, judge, referee) if name == STRONG else engineers(stage, spec, referee, name)
        engineer.start_from(code)
        for member in engineer.members:
            member.is_undone = member.name in standing.undone
        await judge.prepare()
        idle = 0 if stage.run.has_given_up else standing.idle
        return cls(stage, judge, referee, testers, engineer, await judge.assess(code), standing.rounds, idle)

    def end_iteration(self) -> None:
        self.engineer.start_from(self.best.code)
        undone = tuple(member.name for member in self.engineer.members if member.is_undone)
        standing = Standing(engineer=self.engineer.name, rounds=self.rounds, idle=self.idle, undone=undone)
        self.judge.announce(self.best, None if self.stage.budget.exhausted else standing)

    async def run(self) -> None:
        settings = self.stage.job.settings
        if self.engineer.name != STRONG:
            if not self.stage.run.past.turns(STRONG):  # which would rest on the code as it is now
                await self._until(settings.max_iterations - 1)
            if not settings.strong_model or self.best.verdict.passed:
                return
            self.engineer, self.rounds, self.idle = _strong(self.stage, self.judge, self.referee), 0, 0
            self.engineer.start_from(self.best.code)
        await self._until(max(settings.max_iterations - 1, 1))

    async def _until(self, rounds: int) -> None:
        while self.rounds < rounds and not self.best.verdict.passed and not self.outage:
            is_stuck = self.idle >= PATIENCE
            if reason := self.stage.budget.exhausted or (is_stuck and f"{self.idle} rounds brought no progress"):
                self.stage.log.note(f"The {self.engineer.name} stops: {reason}.")
                return
            try:
                before, self.best = self.best, await self._round(self.best)
            except ProviderError as error:
                self.outage = str(error)
            else:
                self.rounds, self.idle = self.rounds + 1, 0 if self.best.rank > before.rank else self.idle + 1
                self.end_iteration()

    async def _round(self, best: Attempt) -> Attempt:
        """Each finding goes to whoever can mend it. A change of the code that makes things worse is dropped."""
        await self.testers.mend_own_faults(best)
        best = await self.judge.assess(best.code)
        if best.verdict.passed or not (findings := self.referee.findings(best)):
            return best
        await together(self.engineer.repair(findings), self.judge.stand_by(best))
        known = self.stage.job.description + self.judge.spec.model_dump_json()
        await self.testers.mend({}, retested=self.judge.disclosure.unchecked_fits(best.code, self.engineer.code, known))
        # A dispute may have changed the tests, so old and new code both meet them as they are now.
        new, old = await self.judge.assess(self.engineer.code), await self.judge.assess(best.code)
        return new if new.rank >= old.rank else old


def _strong(stage: Stage, judge: Judge, referee: Referee) -> Engineer:
    # A run may have been resumed with one model for all.
    return Engineer(stage, judge.spec, referee, STRONG, "strong" if "strong" in stage.models else "engineer")
