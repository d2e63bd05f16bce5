"""Draws up the report of a run, and the documents that go into its project."""

from collections.abc import Sequence

from pipeline.judge import Attempt, Judge
from pipeline.project import render
from pipeline.report import Remark, Report, Requirement, Ruled, Tally, Tried
from pipeline.stage import Stage
from roles.spec import Spec
from sandbox.workspace import Files
from validation.gate import CaseResult
from validation.gate.examples import PORT, as_command


async def report_on(attempt: Attempt, stage: Stage, judge: Judge, disputes: Sequence[Ruled], outage: str) -> Report:
    spec, cases, base = judge.spec, attempt.evidence.cases, stage.workshop.base
    examples = tuple(
        Tried(
            id=name,
            input=example.input or example.stdin,
            command=as_command(spec.kind, example, spec.name, spec.module_names),
            output=attempt.answers[name].printed if attempt.answers else example.output,
            passed=attempt.answers[name].passed if attempt.answers else None,
        )
        for name, example in attempt.examples.items()
    )
    local_base = (
        f"--build-arg BASE_IMAGE={(await judge.container.offline_base(attempt.environment)).ref} "
        if base.homemade
        else ""
    )
    return Report(
        verdict="pass" if attempt.verdict.passed else "error" if outage else "fail",
        score=attempt.verdict.score,
        run_id=stage.run.id,
        reasons=(outage, *attempt.verdict.reasons) if outage else attempt.verdict.reasons,
        threshold=stage.job.settings.pass_threshold,
        tests=Tally.of(cases),
        failing=tuple(Remark(id=case.id, why=f"{case.outcome}. {case.headline}") for case in cases if not case.passed),
        uncounted=tuple(Remark(id=case.id, why=case.note) for case in cases if not case.counted),
        requirements=tuple(_requirement(name, text, cases) for name, text in spec.requirements.items()),
        examples=examples,
        disputes=tuple(disputes),
        strength=attempt.strength or await judge.measure(attempt),
        commands=(f"docker build {local_base}-t {spec.name} .", _run_command(spec, examples)),
        python=base.python_version,
        models=dict(stage.cast),
        replay=bool(stage.job.recording),
        iterations=judge.iterations,
        usage=stage.budget.spent,
    )


def documents(spec: Spec, report: Report, description: str) -> Files:
    return {
        name: render(name, spec=spec, report=report, description=description) for name in ("README.md", "REPORT.md")
    }


def _requirement(name: str, text: str, cases: Sequence[CaseResult]) -> Requirement:
    own = [case for case in cases if name in case.requirements and case.counted]
    tests = tuple(dict.fromkeys(case.function for case in own))
    return Requirement(id=name, text=text, tests=tests, **Tally.of(own).model_dump())


def _run_command(spec: Spec, examples: Sequence[Tried]) -> str:
    if spec.kind == "service":
        return f"docker run --rm -p 127.0.0.1:{PORT}:{PORT} {spec.name}"
    return examples[0].command if examples else f"docker run --rm -it {spec.name}"
