"""The run.

description -> architect -> spec -+-> engineer -> code --+-> imports -> gate -+-> deliver
                                  +-> tester --> tests --+      ^             |
                                  +-> packages, image ---+      +-- repair <--+
"""

from collections.abc import Sequence

from pipeline import summary
from pipeline.contest import Contest
from pipeline.delivery import deliver
from pipeline.judge import Attempt, Judge
from pipeline.records import Record
from pipeline.referee import Referee
from pipeline.repairs import Repairs
from pipeline.report import Report
from pipeline.reporting import documents, report_on
from pipeline.revision.applying import conclude
from pipeline.revision.judge import RevisionJudge
from pipeline.runs import Job, Run
from pipeline.specifying import specify
from pipeline.stage import Stage, set_stage
from pipeline.team import Engineers, engineers
from pipeline.testers import Testers
from roles.change import Change
from roles.core.concurrency import together


async def carry_out(job: Job, run: Run) -> Report:
    try:
        return await run.conduct(_flow(job, run))
    finally:
        summary.save(Record(run.folder))


async def _flow(job: Job, run: Run) -> Report:
    async with set_stage(job, run) as stage:
        if isinstance(spec := await specify(stage), Report):
            return spec
        judge = RevisionJudge(stage, spec) if isinstance(spec, Change) else Judge(stage, spec)
        best, report = await _develop(stage, judge)

    # Last of all, so that an interrupted run has either delivered nothing or is over.
    if isinstance(judge, RevisionJudge):
        return conclude(job, run, judge.files(best), judge.annotated(report, best))
    files = {**judge.files(best), **documents(spec, report, job.description)}
    kept = run.keep(files)
    target = deliver(files, job.settings.output_dir, job.folder / spec.name) if job.delivers else kept
    return report.model_copy(update={"output_dir": str(target)})


async def _develop(stage: Stage, judge: Judge) -> tuple[Attempt, Report]:
    testers = Testers(stage, judge)
    referee = Referee(stage, judge, testers)
    if stage.run.checkpoint:
        repairs = await Repairs.resumed(stage, judge, referee, testers, stage.run.checkpoint)
    else:
        names = ["engineer", *(f"engineer-{number}" for number in range(2, stage.job.settings.candidates + 1))]
        candidates = [engineers(stage, judge.spec, referee, name) for name in names]
        await together(_write(candidates, judge), testers.write(), judge.prepare())
        engineer = await Contest(stage, judge, referee, testers).winner(candidates)
        repairs = Repairs(stage, judge, referee, testers, engineer, await judge.assess(engineer.code))
        repairs.end_iteration()
    await repairs.run()
    return repairs.best, await report_on(repairs.best, stage, judge, referee.rulings, repairs.outage)


async def _write(candidates: Sequence[Engineers], judge: Judge) -> None:
    await together(*(each.write() for each in candidates))
    await judge.foresee(candidates[0].code)
