"""The run.

description -> architect -> spec -+-> engineer -> code --+-> imports -> gate -+-> deliver
                                  +-> tester --> tests --+      ^             |
                                  +-> packages, image ---+      +-- repair <--+
"""

from dataclasses import dataclass

from pipeline.contest import Contest
from pipeline.delivery import deliver
from pipeline.judge import Attempt, Judge
from pipeline.referee import Referee
from pipeline.report import Report
from pipeline.reporting import documents, report_on
from pipeline.runs import Job, Run
from pipeline.stage import Stage, set_stage
from pipeline.team import Engineer, Tester, specify
from roles.core.concurrency import together
from roles.core.model import ProviderError

PATIENCE = 2  # rounds without progress


async def carry_out(job: Job, run: Run) -> Report:
    return await run.conduct(_flow(job, run))


async def _flow(job: Job, run: Run) -> Report:
    settings = job.settings
    async with set_stage(job, run) as stage:
        if not (spec := await specify(stage)):
            reasons = ("The architect gave no usable spec.",)
            return Report(verdict="fail", run_id=run.id, reasons=reasons, usage=run.budget.spent)

        judge = Judge(stage, spec)
        tester = Tester(stage, judge)
        referee = Referee(stage, judge, tester)
        names = ["engineer", *(f"engineer-{number}" for number in range(2, settings.candidates + 1))]
        engineers = [Engineer(stage, spec, referee, name) for name in names]

        await together(*(engineer.write() for engineer in engineers), tester.write(), judge.prepare())
        engineer = await Contest(stage, judge, referee, tester).winner(engineers)
        best = judge.announce(await judge.assess(engineer.code))

        repairs = _Repairs(stage, judge, referee, tester)
        best = await repairs.run(best, engineer, rounds=settings.max_iterations - 1)
        if settings.strong_model:
            stronger = Engineer(stage, spec, referee, "strong-engineer", played_by="strong")
            best = await repairs.run(best, stronger, rounds=max(settings.max_iterations - 1, 1))

        report = await report_on(best, stage, judge, referee.rulings, repairs.outage)

    # Last of all, so that an interrupted run has either delivered nothing or is over.
    files = {**judge.files(best), **documents(spec, report, job.description)}
    kept = run.keep(files)
    target = deliver(files, settings.output_dir, spec.name) if job.delivers else kept
    return report.model_copy(update={"output_dir": str(target)})


@dataclass
class _Repairs:
    stage: Stage
    judge: Judge
    referee: Referee
    tester: Tester
    outage: str = ""  # of the provider, which must not cost the user the attempt that they have paid for

    async def run(self, best: Attempt, engineer: Engineer, rounds: int) -> Attempt:
        idle = 0
        for _ in range(rounds):
            if best.verdict.passed or self.outage:
                break
            if reason := self.stage.budget.exhausted or (idle == PATIENCE and f"{idle} rounds brought no progress"):
                self.stage.log.note(f"The {engineer.name} stops: {reason}.")
                break
            try:
                before, best = best, self.judge.announce(await self._round(best, engineer))
                idle = 0 if best.rank > before.rank else idle + 1
            except ProviderError as error:
                self.outage = str(error)
        return best

    async def _round(self, best: Attempt, engineer: Engineer) -> Attempt:
        """Each finding goes to whoever can mend it. A change of the code that makes things worse is dropped."""
        await self.tester.mend_own_faults(best)
        best = await self.judge.assess(best.code)
        if best.verdict.passed or not (findings := self.referee.findings(best)):
            return best
        await engineer.repair(best.code, findings)
        if suspect := self.judge.disclosure.unchecked_fits(
            best.code, engineer.code, self.stage.job.description + self.judge.spec.model_dump_json()
        ):
            await self.tester.mend({}, retested=suspect)
        # A dispute may have changed the tests, so old and new code both meet them as they are now.
        new, old = await self.judge.assess(engineer.code), await self.judge.assess(best.code)
        return new if new.rank >= old.rank else old
