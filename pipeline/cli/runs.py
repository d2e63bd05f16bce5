"""`trivet runs`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli import options

if TYPE_CHECKING:
    from pipeline.records import Record

LATEST = 20


def runs(
    id_: Annotated[str | None, typer.Argument(metavar="[ID]", help="Or its start or end.", show_default=False)] = None,
    every: Annotated[bool, typer.Option("--all", help=f"List them all, and not only the latest {LATEST}.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the runs, the newest first, or show one."""
    import json
    from itertools import islice

    from pipeline.cli.outcome import expected_errors
    from pipeline.records import find

    with expected_errors(as_json):
        if id_ is not None:
            _show(find(id_), as_json)
            return
        found = _readable()
        rows = list(islice(found, None if every else LATEST))
        has_more = next(found, None) is not None
    if as_json:
        typer.echo(json.dumps({"runs": rows, "more": has_more}))
    elif rows:
        typer.echo("\n".join(map(_line, rows)))
        if has_more:
            typer.echo("There are older ones, which --all lists.", err=True)
    else:
        typer.echo("There are no runs. `trivet demo` makes one.", err=True)


def _readable() -> Iterator[dict[str, Any]]:
    from pipeline.records import records
    from roles.core.log import UnreadableLog

    for record in records():
        with suppress(UnreadableLog):  # damaged at its end, or cleaned away just now
            yield _facts(record)


def _facts(record: "Record") -> dict[str, Any]:
    from datetime import datetime

    from pipeline.errors import BadInput

    if not (started := record.started):
        raise BadInput(f"Run {record.id} ended before it began, so there is nothing to show.")
    report = record.report
    return {
        "id": record.id,
        "started": datetime.fromtimestamp(started.at).astimezone().isoformat(timespec="seconds"),
        "task": started.task,
        "status": report.verdict if report else record.status,  # which tries a lock, and is slow
        "score": report.score if report and (report.iterations or report.tests.counted) else None,
        "cost": report.usage.cost if report else None,
        "description": started.description,
    }


def _line(facts: dict[str, Any]) -> str:
    from pipeline.channels.text import one_line

    when = facts["started"][:16].replace("T", " ")
    score = "-" if facts["score"] is None else f"{facts['score']:g}%"
    cost = "-" if facts["cost"] is None else f"${facts['cost']:.3f}"
    words = one_line(facts["description"][:400], 50)
    return f"{facts['id']}  {when}  {facts['status']:11} {score:>6} {cost:>8}  {words}"


def _show(record: "Record", as_json: bool) -> None:
    import json

    from pipeline.channels.terminal import show_report
    from pipeline.channels.text import printable

    facts, report = _facts(record), record.report
    if as_json:
        whole = facts | {"folder": str(record.folder), "report": report and report.model_dump(mode="json")}
        typer.echo(json.dumps(whole))
        return
    typer.echo(printable(f"{facts['description']}\n\nStarted {facts['started']}, and kept in {record.folder}"))
    if not report:
        typer.echo("It is running." if facts["status"] == "running" else "It was interrupted.")
    elif facts["task"] == "scheduled":  # here the reasons are the result, and must not be cut
        typer.echo(printable("\n".join(("", *report.reasons))))
        show_report(report.model_copy(update={"reasons": ()}))
    else:
        show_report(report)
