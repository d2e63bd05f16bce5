"""Carries out a job at the terminal."""

import json
from typing import NoReturn

import typer

from pipeline.channels.terminal import Progress, show_report
from pipeline.cli.outcome import FAIL, PASS, expected_errors, explain, wait_for
from pipeline.delivery import check_target
from pipeline.events import Ended
from pipeline.flow import flow
from pipeline.runs import Job, Run


def perform(job: Job, as_json: bool) -> NoReturn:
    check_target(job.settings.output_dir)
    progress = Progress()
    run = Run(job.settings, [progress])
    with expected_errors(as_json, run.id), progress:
        try:
            report = wait_for(flow(job, run))
        except BaseException as error:
            if run.budget.spent.tokens:
                run.log.note(f"The work so far is kept in {run.folder}")
            run.log.append(Ended(verdict="error", reasons=(explain(error),)))
            raise
        run.log.append(Ended(verdict=report.verdict, reasons=report.reasons, output_dir=report.output_dir))
    if as_json:
        typer.echo(json.dumps(report.model_dump(mode="json")))
    else:
        show_report(report)
    raise typer.Exit(PASS if report.verdict == "pass" else FAIL)
