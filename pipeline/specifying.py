"""From the description to the spec, with a pause for the user's review if they asked for one."""

from pipeline import review
from pipeline.errors import BadInput
from pipeline.events import Proposed, Specified
from pipeline.report import Report
from pipeline.revision.generated import Generated
from pipeline.stage import Stage
from roles.architect import architect, for_review, objections_to
from roles.change import Change
from roles.prompts import prompt
from roles.spec import Spec
from roles.suite import tests_in
from sandbox.workspace import Files
from validation.gate import requirements_of

MAX_LISTED = 400  # paths


async def specify(stage: Stage) -> Spec | Report:
    """A report if the run ends or pauses here."""
    if not (specified := next(iter(stage.logged(Specified)), None)):
        if isinstance(spec := await _settle(stage), Report):
            return spec
        specified = Specified(spec=_numbered(spec, stage.job.original))
        stage.log.append(specified)
    stage.workshop.stock(specified.spec.top_levels, specified.spec.third_party_packages)
    return specified.spec


async def _settle(stage: Stage) -> Spec | Report:
    job, file = stage.job, stage.run.folder / review.FILE
    if reviewed := [each.spec for each in stage.earlier(Specified) if stage.earlier(Proposed)]:
        return reviewed[0]  # a replay
    kind = Change if job.original else Spec
    task = _task(stage)
    if stage.logged(Proposed):
        spec, reply = review.read(file, job)
        if not reply:
            if objections := await objections_to(spec, stage.workshop):
                raise BadInput(f"{file}: {' '.join(objections)}")
            return spec
        task = prompt("architect_reply", reply=reply, spec=spec.model_dump_json(exclude_defaults=True))

    desk = stage.workshop.desk("architect", job.original or job.user_tests)
    agent = stage.agent("architect", architect(desk, stage.kit, for_review(kind) if job.review else kind), "architect")
    if not (answer := await stage.turn(agent, task)):
        reasons = ("The architect gave no usable spec.",)
        return Report(verdict="fail", run_id=stage.run.id, reasons=reasons, usage=stage.budget.spent)
    if not job.review:
        return answer
    review.write(file, answer, stage.run.id)
    stage.log.append(Proposed())
    reasons = (f"The spec waits for your review: {file}",)
    return Report(verdict="paused", run_id=stage.run.id, reasons=reasons, usage=stage.budget.spent)


def _task(stage: Stage) -> str:
    job = stage.job
    if not job.original:
        return prompt("architect_task", description=job.description, user_tests=job.user_tests)
    paths = sorted(job.original, key=lambda path: (not path.endswith(".py"), path.count("/")))
    return prompt(
        "architect_change_task",
        description=job.description,
        lines={path: job.original[path].count(b"\n") for path in sorted(paths[:MAX_LISTED])},
        unlisted=len(paths[MAX_LISTED:]),
        generated=Generated.of(job.original),
    )


def _numbered(spec: Spec, project: Files) -> Spec:
    if not isinstance(spec, Change):
        return spec
    taken = (int(id_[1:]) for place in tests_in(project) for id_ in requirements_of(place.function))
    return spec.model_copy(update={"first": max(taken, default=0) + 1})
