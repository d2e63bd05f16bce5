"""The run.

description -> architect -> spec -+-> engineer -> code --+-> imports -> gate -+-> deliver
                                  +-> tester --> tests --+      ^             |
                                  +-> packages, image ---+      +-- repair <--+
"""

from pipeline.delivery import deliver
from pipeline.events import Ended
from pipeline.judge import Attempt, Judge
from pipeline.referee import Referee
from pipeline.report import Report, documents, report_on
from pipeline.runs import Job, Run
from pipeline.stage import Stage, set_stage
from pipeline.team import Engineer, Tester, specify
from roles.core.concurrency import together

PATIENCE = 2  # rounds without progress


async def carry_out(job: Job, run: Run) -> Report:
    try:
        report = await _flow(job, run)
    except BaseException as error:
        if run.budget.spent.tokens:
            run.log.note(f"The work so far is kept in {run.folder}")
        run.log.append(Ended(verdict="error", reasons=(str(error) or "Interrupted.",)))
        raise
    run.log.append(Ended(verdict=report.verdict, reasons=report.reasons, output_dir=report.output_dir))
    return report


async def _flow(job: Job, run: Run) -> Report:
    async with set_stage(job, run) as stage:
        if not (spec := await specify(stage)):
            return Report(verdict="fail", run_id=run.id, reasons=("The architect gave no usable spec.",))

        judge = Judge(stage, spec)
        tester = Tester(stage, judge)
        referee = Referee(stage, judge, tester)
        engineer = Engineer(stage, spec, referee)

        await together(engineer.write(), tester.write(), judge.prepare())
        best = judge.announce(await judge.assess(engineer.code))

        idle = 0
        while not best.verdict.passed and _may_go_on(stage, judge, idle):
            before, best = best, judge.announce(await _repair(best, judge, referee, engineer, tester))
            idle = 0 if best.rank > before.rank else idle + 1

        report = await report_on(best, stage, judge, referee.rulings)
        files = {**judge.files(best), **documents(spec, report, job.description)}
        return report.model_copy(update={"output_dir": str(deliver(files, job.settings.output_dir, spec.name))})


async def _repair(best: Attempt, judge: Judge, referee: Referee, engineer: Engineer, tester: Tester) -> Attempt:
    """Each finding goes to whoever can mend it. A change of the code that makes things worse is dropped."""
    await tester.mend_own_faults(best)
    best = await judge.assess(best.code)
    if best.verdict.passed or not (findings := referee.findings(best)):
        return best
    await engineer.repair(best.code, findings)
    # A dispute may have changed the tests, so old and new code both meet them as they are now.
    return max(await judge.assess(engineer.code), await judge.assess(best.code), key=lambda attempt: attempt.rank)


def _may_go_on(stage: Stage, judge: Judge, idle: int) -> bool:
    if judge.iterations >= stage.job.settings.max_iterations:
        return False
    if reason := stage.budget.exhausted or (idle == PATIENCE and f"{PATIENCE} rounds brought no progress"):
        stage.log.note(f"Stopping: {reason}.")
    return not reason
