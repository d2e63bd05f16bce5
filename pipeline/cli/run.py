"""`trivet run`, which is also what plain `trivet` does."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.cli.options import option


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"trivet {version('trivet')}")
        raise typer.Exit


def run(
    context: typer.Context,
    description_file: Annotated[str | None, option("FILE", "What to build, in plain words; - reads stdin.")] = None,
    output_dir: options.OutputDir = None,
    tests: Annotated[Path | None, option("DIR", "Your own tests, which must all pass.")] = None,
    review_spec: options.ReviewSpec = False,
    model: options.Model = None,
    architect_model: Annotated[str | None, option("ID", "Another model for the architect.")] = None,
    engineer_model: Annotated[str | None, option("ID", "Another model for the engineer.")] = None,
    tester_model: Annotated[str | None, option("ID", "Another model for the tester.")] = None,
    strong_model: options.StrongModel = None,
    api_base: options.ApiBase = None,
    max_tokens: Annotated[
        int | None, option("N", "The longest reply, within the model's limit. [default: 64000]")
    ] = None,
    context_size: options.ContextSize = None,
    price: options.Price = None,
    max_iterations: options.MaxIterations = None,
    engineers: Annotated[int | None, option("N", "How many write side by side. [default: by the spec's size]")] = None,
    candidates: Annotated[int | None, option("N", "Independent solutions to choose from. [default: 1]")] = None,
    pass_threshold: options.Threshold = None,
    search: options.Search = None,
    allow_package: options.AllowPackage = None,
    deny_package: options.DenyPackage = None,
    base_image: options.BaseImage = None,
    budget_usd: options.BudgetUsd = None,
    budget_tokens: options.BudgetTokens = None,
    budget_minutes: options.BudgetMinutes = None,
    as_json: options.Json = False,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Turn a description into a tested, containerized Python project."""
    if context.invoked_subcommand:
        if any(context.params.values()):
            context.fail(f"Put options after the command: trivet {context.invoked_subcommand} [OPTIONS]")
        return

    from pipeline import inputs, settings
    from pipeline.channels import questions
    from pipeline.cli.outcome import expected_errors
    from pipeline.cli.perform import perform
    from pipeline.runs import Job

    with expected_errors(as_json):
        chosen = settings.load(context.params)
        description = inputs.read_description(description_file) if description_file else questions.description()
        user_tests = inputs.read_user_tests(tests) if tests else {}
        perform(Job(description, questions.with_provider(chosen), user_tests, review=review_spec), as_json)
