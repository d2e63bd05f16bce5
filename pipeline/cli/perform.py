"""Carries out a job at the terminal."""

import json
from contextlib import suppress
from typing import NoReturn

import typer

from pipeline.channels.questions import offer_lessons
from pipeline.channels.terminal import Progress, show_report
from pipeline.cli.outcome import FAIL, PASS, TROUBLE, expected_errors, wait_for
from pipeline.delivery import check_target
from pipeline.flow import carry_out
from pipeline.runs import Job, Run


def perform(job: Job, as_json: bool) -> NoReturn:
    check_target(job.settings.output_dir)
    progress = Progress()
    run = Run(job.settings.budget(), [progress])
    with expected_errors(as_json, run.id), progress:
        report = wait_for(carry_out(job, run))
    if as_json:
        typer.echo(json.dumps(report.model_dump(mode="json")))
    else:
        show_report(report)
    with suppress(KeyboardInterrupt, EOFError):  # the verdict stands, and the proposals keep
        offer_lessons(run.id)
    raise typer.Exit({"pass": PASS, "fail": FAIL, "error": TROUBLE}[report.verdict])
