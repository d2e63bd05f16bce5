"""`trivet batch`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli import options
from pipeline.cli.options import option

if TYPE_CHECKING:
    from pipeline.batch.journal import Result


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("it must be a number above 0.")
    return value


def _limit(text: str) -> Any:
    return typer.Option(metavar="N", help=text, show_default=False, callback=_positive)


def batch(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A folder of descriptions, or a JSONL file.")],
    output_dir: Annotated[
        Path | None, option("DIR", "New, empty, or that of a batch to go on with. [default: ./SOURCE-results]")
    ] = None,
    jobs: Annotated[int, _limit("How many at once. [default: 4]")] = 4,
    model: Annotated[list[str] | None, option("ID", "Repeat it to compare models. [default: by API key]")] = None,
    strong_model: options.StrongModel = None,
    api_base: options.ApiBase = None,
    context_size: options.ContextSize = None,
    price: options.Price = None,
    max_iterations: options.MaxIterations = None,
    candidates: Annotated[int | None, option("N", "Independent solutions for each job. [default: 1]")] = None,
    pass_threshold: options.Threshold = None,
    search: options.Search = None,
    allow_package: options.AllowPackage = None,
    deny_package: options.DenyPackage = None,
    base_image: options.BaseImage = None,
    budget_usd: Annotated[float | None, _limit("Money for the whole batch. [default: 10]")] = None,
    budget_tokens: Annotated[int | None, _limit("Tokens for the whole batch.")] = None,
    budget_minutes: Annotated[float | None, _limit("Time for the whole batch.")] = None,
    job_usd: Annotated[float | None, _limit("Money for one job. [default: 10]")] = None,
    job_tokens: Annotated[int | None, _limit("Tokens for one job. [default: 2000000]")] = None,
    job_minutes: Annotated[float | None, _limit("Time for one job. [default: 60]")] = None,
    requests_per_minute: Annotated[float | None, _limit("The provider's limit, for each model.")] = None,
    tokens_per_minute: Annotated[int | None, _limit("The provider's limit, for each model.")] = None,
    ray: Annotated[str | None, option("HOST:PORT", "Run the jobs on this Ray cluster.")] = None,
    as_json: options.Json = False,
) -> None:
    """Build many descriptions under one budget, and compare models. Run it again to go on."""
    from contextlib import AbstractAsyncContextManager
    from functools import cache
    from itertools import count
    from os.path import expanduser

    from pipeline import extras, settings
    from pipeline.batch import summary
    from pipeline.batch.dispatch import Crew, Dispatcher
    from pipeline.batch.journal import Journal
    from pipeline.batch.local import local_crew
    from pipeline.batch.orders import Limits, orders_for
    from pipeline.batch.problems import read_problems
    from pipeline.channels.text import one_line
    from pipeline.cli.outcome import expected_errors, wait_for

    @cache  # every job would say the same
    def notify(message: str) -> None:
        typer.echo(one_line(message, 600), err=True)

    def crew() -> AbstractAsyncContextManager[Crew]:
        if ray is None:
            return local_crew(unfinished, limits, notify)
        extras.require("ray", "ray")
        from pipeline.batch.cluster import cluster_crew

        return cluster_crew(ray, limits, notify)

    async def dispatch() -> None:
        ended = count(len(orders) - len(unfinished) + 1)

        def show(result: "Result") -> None:
            typer.echo(one_line(f"[{next(ended)}/{len(orders)}] {_line(result)}"), err=True)

        async with crew() as hired:
            await Dispatcher(hired, journal, notify, show).run(unfinished, jobs)

    with expected_errors(as_json):
        of_a_job = {"budget_usd": job_usd, "budget_tokens": job_tokens, "budget_minutes": job_minutes}
        chosen = settings.load(context.params | of_a_job | {"model": None, "output_dir": None})
        limits = Limits.of(context.params, settings.load({}))
        source = Path(expanduser(source))
        orders = orders_for(read_problems(source), model or (), chosen, notify)
        folder = Path(expanduser(output_dir or f"{source.resolve().stem}-results")).resolve()
        with Journal.open(folder) as journal:
            if len(unfinished := journal.unfinished(orders)) < len(orders):
                notify(f"{len(orders) - len(unfinished)} of {len(orders)} jobs are over already.")
            try:
                if unfinished:
                    wait_for(dispatch())
            finally:
                results = [journal.result_of(order) for order in orders]
                summary.save(results, folder)
                if not all(result.is_over for result in results):
                    notify("Not every job is over. The same command goes on with the rest.")
    typer.echo(summary.as_json(results) if as_json else f"{_table(results)}\n\nProjects and summaries: {folder}")
    raise typer.Exit(_exit_status(results))


def _line(result: "Result") -> str:
    word = "false pass" if result.is_false_pass else f"{result.status}, solved" if result.solved else result.status
    return f"{result.id} ({result.model}): {word}, {result.seconds:.0f} s. {result.reason}"


def _table(results: Sequence["Result"]) -> str:
    from pipeline.batch.summary import standings
    from pipeline.channels.text import one_line

    rows = [["Model", "Jobs", "Pass", "Fail", "Error", "Unfinished", "Solved", "False passes", "Cost", "Median time"]]
    for each in standings(results):
        counts = map(str, (each.jobs, each.passed, each.failed, each.errors, each.unfinished))
        judged = (f"{each.solved} of {each.judged}", str(each.false_passes)) if each.judged else ("-", "-")
        cost = "unknown" if each.cost is None else f"${each.cost:.3f}"
        time = "-" if each.median_seconds is None else f"{each.median_seconds:.1f} s"
        rows.append([one_line(each.model), *counts, *judged, cost, time])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join((name.ljust(first), *map(str.rjust, cells, widths))) for name, *cells in rows)


def _exit_status(results: Sequence["Result"]) -> int:
    from pipeline.cli.outcome import FAIL, PASS, PAUSED, TROUBLE

    statuses = {"fail" if result.is_false_pass else result.status for result in results}
    worst_first = {"error": TROUBLE, "stopped": PAUSED, "waiting": PAUSED, "fail": FAIL, "pass": PASS}
    return next(number for status, number in worst_first.items() if status in statuses)
