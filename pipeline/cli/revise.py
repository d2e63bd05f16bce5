"""`trivet revise`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.cli.options import option


def revise(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A Python project.", show_default=False)],
    request: Annotated[str | None, typer.Argument(metavar="[REQUEST]", help="What to change.")] = None,
    description_file: Annotated[str | None, option("FILE", "The request as a file; - reads stdin.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the folder's latest revision.")] = False,
    review_spec: options.ReviewSpec = False,
    model: options.Model = None,
    strong_model: options.StrongModel = None,
    api_base: options.ApiBase = None,
    context_size: options.ContextSize = None,
    price: options.Price = None,
    max_iterations: options.MaxIterations = None,
    pass_threshold: Annotated[
        float | None, option("PERCENT", "The share of the new tests that must pass. [default: 90]")
    ] = None,
    search: options.Search = None,
    allow_package: options.AllowPackage = None,
    deny_package: options.DenyPackage = None,
    base_image: options.BaseImage = None,
    budget_usd: options.BudgetUsd = None,
    budget_tokens: options.BudgetTokens = None,
    budget_minutes: options.BudgetMinutes = None,
    as_json: options.Json = False,
) -> None:
    """Change a project. The change is made on a copy, and applied only if new and old tests pass."""
    from pipeline import inputs, settings
    from pipeline.channels import questions
    from pipeline.channels.text import printable
    from pipeline.cli.outcome import expected_errors
    from pipeline.cli.perform import perform
    from pipeline.errors import BadInput
    from pipeline.revision import applying
    from pipeline.revision.original import read_project
    from pipeline.runs import Job

    with expected_errors(as_json):
        request = (request or "").strip()
        if sum(map(bool, (request, description_file, undo))) != 1:
            raise BadInput("Pass one of these: the request in quotes, --description-file FILE, or --undo.")
        folder = Path(directory).resolve()
        if undo:
            record, paths = applying.undo(folder)
            typer.echo(printable(f"Run {record.id} is undone. As they were before it: {', '.join(paths)}"))
            return
        chosen = settings.load(context.params).model_copy(update={"candidates": 1})
        description = inputs.read_description(description_file) if description_file else request
        original = read_project(folder, chosen)
        job = Job(description, questions.with_provider(chosen), folder=folder, review=review_spec, original=original)
        perform(job, as_json)
