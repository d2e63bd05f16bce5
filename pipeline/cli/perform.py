"""Carries out a job at the terminal."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

import typer

from pipeline.channels import reviewing
from pipeline.channels.questions import is_attended, offer_lessons
from pipeline.channels.terminal import Progress, show_report
from pipeline.cli.outcome import FAIL, PASS, PAUSED, TROUBLE, expected_errors, wait_for
from pipeline.delivery import check_target
from pipeline.flow import carry_out
from pipeline.records import Record
from pipeline.report import Report
from pipeline.resuming import resume
from pipeline.runs import Job, Run


def perform(job: Job, as_json: bool) -> NoReturn:
    if not job.original:
        check_target(job.settings.output_dir)
    progress = Progress()
    _see_through(job, Run(job.settings.budget(), [progress]), progress, as_json)


def go_on(record: Record, flags: Mapping[str, Any], as_json: bool) -> NoReturn:
    progress = Progress()
    job, run = resume(record, flags, [progress])
    _see_through(job, run, progress, as_json)


def conclude(report: Report, as_json: bool) -> NoReturn:
    if as_json:
        typer.echo(json.dumps(report.model_dump(mode="json")))
    else:
        show_report(report)
    with suppress(KeyboardInterrupt, EOFError):  # the verdict stands, and the proposals keep
        offer_lessons(report.run_id or "")
    raise typer.Exit({"pass": PASS, "fail": FAIL, "error": TROUBLE, "paused": PAUSED}[report.verdict])


def _see_through(job: Job, run: Run, progress: Progress, as_json: bool) -> NoReturn:
    with expected_errors(as_json, run.id), progress:
        report = wait_for(carry_out(job, run))
    if report.verdict == "paused":
        reviewing.show(run.folder, job)
        if is_attended() and reviewing.is_done(run.folder, job):
            go_on(Record(run.folder), {}, as_json)
    conclude(report, as_json)
