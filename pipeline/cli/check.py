"""`trivet check`: the gate by itself, on any project."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli import options

if TYPE_CHECKING:
    from pipeline.settings import Settings
    from sandbox.workspace import Files
    from validation.gate import Evidence, Strength, Verdict

MUTATION_SECONDS = 3.0
MAX_LISTED = 10


def check(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A Python project.", show_default=False)],
    pass_threshold: options.Threshold = None,
    junit: Annotated[Path | None, options.option("FILE", "Also write the results as JUnit XML.")] = None,
    base_image: options.BaseImage = None,
    as_json: options.Json = False,
) -> None:
    """Judge a project and its tests in the sandbox, with no model."""
    from pipeline import settings
    from pipeline.channels.text import printable
    from pipeline.cli.outcome import FAIL, PASS, expected_errors, wait_for
    from pipeline.errors import BadInput
    from sandbox.workspace import Workspace
    from validation import gate

    with expected_errors(as_json):
        chosen = settings.load(context.params, dotenv=False)  # or the project could set its own threshold
        if not directory.is_dir():
            raise BadInput(f"{directory} is not a folder. Pass the folder that holds the project and its tests.")
        if junit and (junit.is_dir() or not junit.parent.is_dir()):
            raise BadInput(f"--junit: {junit} cannot be written. Pass a file in a folder that exists.")
        verdict, evidence, strength = wait_for(_judge(Workspace(directory, with_fixtures=True).snapshot(), chosen))
        if junit:
            junit.write_text(gate.junit(evidence), encoding="utf-8")
    if as_json:
        typer.echo(json.dumps(_summary(verdict, evidence, strength)))
    else:
        typer.echo(printable("\n".join(_lines(verdict, evidence, strength))))
    raise typer.Exit(PASS if verdict.passed else FAIL)


async def _judge(files: "Files", settings: "Settings") -> "tuple[Verdict, Evidence, Strength]":
    from pipeline.channels.text import one_line
    from sandbox.container import Container
    from sandbox.engine import Engine
    from sandbox.images import base_image
    from validation.gate import Gate, Strength, decide
    from validation.imports import Dependencies, Resolver

    def notify(message: str) -> None:
        typer.echo(one_line(message, 600), err=True)

    async with Engine.connect() as engine:
        base = await base_image(engine, settings.base_image, notify)
        resolver = Resolver(allow=settings.allow_package, deny=settings.deny_package, notify=notify)
        environment = await Dependencies(engine, base, resolver).for_existing(files)
        # A package that cannot be had matters only if a test needs it, and then that test fails.
        for problem in environment.problems:
            notify(str(problem))
        async with Container.start(engine, environment.image) as box:
            gate = Gate(box)
            evidence = await gate.examine(files)
            verdict = decide(evidence, settings.pass_threshold)
            strength = await gate.measure(files, evidence, MUTATION_SECONDS) if verdict.passed else Strength()
    return verdict, evidence, strength


def _summary(verdict: "Verdict", evidence: "Evidence", strength: "Strength") -> dict[str, Any]:
    return {
        "verdict": "pass" if verdict.passed else "fail",
        "score": verdict.score,
        "run_id": None,
        "output_dir": None,
        "reasons": verdict.reasons,
        **evidence.model_dump(mode="json"),
        "strength": strength.model_dump(mode="json"),
    }


def _lines(verdict: "Verdict", evidence: "Evidence", strength: "Strength") -> list[str]:
    counted = [case for case in evidence.cases if case.counted]
    tally = f"{sum(case.passed for case in counted)} of {len(counted)} tests ({verdict.score:g}%)"
    lines = [f"{'PASS' if verdict.passed else 'FAIL'}  {tally}", *(f"  {reason}" for reason in verdict.reasons)]
    lists = {
        "Not passing": [f"{case.id} ({case.outcome}): {case.headline}" for case in counted if not case.passed],
        "Not counted": [f"{case.id}: {case.note}" for case in evidence.cases if not case.counted],
        "Changes that no test noticed": [f"{each.path}:{each.line}: {each.change}" for each in strength.survivors],
    }
    for title, entries in lists.items():
        if entries:
            more = [f"  and {len(entries) - MAX_LISTED} more"] if entries[MAX_LISTED:] else []
            lines += ["", f"{title}:", *(f"  {entry}" for entry in entries[:MAX_LISTED]), *more]
    if strength.coverage is not None:
        lines += ["", f"Coverage {strength.coverage:g}%; {strength.killed} of {strength.mutants} mutants killed."]
    return lines
