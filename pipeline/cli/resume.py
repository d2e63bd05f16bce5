"""`trivet resume`."""

from typing import Annotated

import typer

from pipeline.cli import options


def resume(
    context: typer.Context,
    run: Annotated[str | None, typer.Argument(metavar="[ID]", help="[default: the latest run]")] = None,
    max_iterations: Annotated[
        int | None, options.option("N", "In all. [default: as before; after a fail, at least one more]")
    ] = None,
    pass_threshold: Annotated[float | None, options.option("PERCENT", "Another threshold.")] = None,
    model: Annotated[str | None, options.option("ID", "Another model, for every role.")] = None,
    strong_model: options.StrongModel = None,
    api_base: options.ApiBase = None,
    context_size: options.ContextSize = None,
    price: options.Price = None,
    output_dir: Annotated[str | None, options.option("DIR", "Another new or empty folder.")] = None,
    budget_usd: options.BudgetUsd = None,
    budget_tokens: options.BudgetTokens = None,
    budget_minutes: options.BudgetMinutes = None,
    as_json: options.Json = False,
) -> None:
    """Go on with a run that was interrupted, paused, failed or ran out of budget."""
    from pathlib import Path

    from pipeline import records, resuming
    from pipeline.cli.outcome import expected_errors
    from pipeline.cli.perform import conclude, go_on
    from pipeline.delivery import check_target

    with expected_errors(as_json):
        record = records.find(run) if run else resuming.latest()
        if (report := record.report) and report.verdict == "pass":
            typer.echo(f"Run {record.id} has passed, so there is nothing left to do.", err=True)
            conclude(report, as_json)
        if output_dir:
            check_target(Path(output_dir))
        go_on(record, context.params, as_json)
