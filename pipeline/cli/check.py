"""`trivet check`: the gate by itself, on any project."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli import options

if TYPE_CHECKING:
    from pipeline.check import Checked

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
    from pipeline.channels.text import one_line, printable
    from pipeline.check import check_project
    from pipeline.cli.outcome import FAIL, PASS, expected_errors, wait_for
    from pipeline.errors import BadInput
    from validation import gate

    def notify(message: str) -> None:
        typer.echo(one_line(message, 600), err=True)

    with expected_errors(as_json):
        chosen = settings.load(context.params, dotenv=False)  # or the project could set its own threshold
        if junit and (junit.is_dir() or not junit.parent.is_dir()):
            raise BadInput(f"--junit: {junit} cannot be written. Pass a file in a folder that exists.")
        checked = wait_for(check_project(directory, chosen, notify))
        if junit:
            junit.write_text(gate.junit(checked.evidence), encoding="utf-8")
    if as_json:
        typer.echo(json.dumps(_summary(checked)))
    else:
        typer.echo(printable("\n".join(_lines(checked))))
    raise typer.Exit(PASS if checked.verdict.passed else FAIL)


def _summary(checked: "Checked") -> dict[str, Any]:
    return {
        "verdict": "pass" if checked.verdict.passed else "fail",
        "score": checked.verdict.score,
        "run_id": None,
        "output_dir": None,
        "reasons": checked.verdict.reasons,
        **checked.evidence.model_dump(mode="json"),
        "strength": checked.strength.model_dump(mode="json"),
    }


def _lines(checked: "Checked") -> list[str]:
    verdict, strength = checked.verdict, checked.strength
    tally = f"{checked.tests.passed} of {checked.tests.counted} tests ({verdict.score:g}%)"
    lines = [f"{'PASS' if verdict.passed else 'FAIL'}  {tally}", *(f"  {reason}" for reason in verdict.reasons)]
    lists = {
        "Not passing": [f"{case.id} ({case.outcome}): {case.headline}" for case in checked.failing],
        "Not counted": [f"{case.id}: {case.note}" for case in checked.uncounted],
        "Changes that no test noticed": [f"{each.path}:{each.line}: {each.change}" for each in strength.survivors],
    }
    for title, entries in lists.items():
        if entries:
            more = [f"  and {len(entries) - MAX_LISTED} more"] if entries[MAX_LISTED:] else []
            lines += ["", f"{title}:", *(f"  {entry}" for entry in entries[:MAX_LISTED]), *more]
    if strength.coverage is not None:
        lines += ["", f"Coverage {strength.coverage:g}%; {strength.killed} of {strength.mutants} mutants killed."]
    return lines
