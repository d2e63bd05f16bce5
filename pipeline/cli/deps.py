"""`trivet deps`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options

if TYPE_CHECKING:
    from validation.imports.inventory import Inventory


def deps(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="A Python project.")],
    offline: Annotated[bool, typer.Option("--offline", help="Use only the built-in table and the cache.")] = False,
    python: Annotated[str | None, options.option("3.N", "Whose standard library counts. [default: any 3.x]")] = None,
    write: Annotated[bool, typer.Option("--write", help="Write new requirements files into DIR.")] = False,
    search: options.Search = None,
    allow_package: options.AllowPackage = None,
    deny_package: options.DenyPackage = None,
    as_json: options.Json = False,
) -> None:
    """Find the package behind each import of a project."""
    import json
    from dataclasses import asdict

    from pipeline import settings
    from pipeline.channels.text import printable
    from pipeline.cli.outcome import FAIL, PASS, expected_errors, wait_for
    from pipeline.deps import trace_imports, unresolved, write_requirements

    with expected_errors(as_json):
        found = wait_for(trace_imports(folder, settings.load(context.params), python, offline=offline))
        if write and unresolved(found):
            typer.echo("Nothing is written while imports are unresolved.", err=True)
        elif write:
            typer.echo(f"Wrote {' and '.join(write_requirements(folder, found))} in {folder}.", err=True)
    typer.echo(json.dumps(asdict(found)) if as_json else printable(_text(found)))
    raise typer.Exit(FAIL if unresolved(found) else PASS)


def _text(found: "Inventory") -> str:
    foreign = [item for item in found.imports if item.status not in ("stdlib", "local")]
    width = max((len(item.module) for item in foreign), default=0)
    lines = []
    for item in sorted(foreign, key=lambda item: item.status != "resolved"):
        notes = "".join(f" ({note})" for note in (item.use, item.scope) if note not in ("required", "runtime"))
        answer = item.distribution or f"{item.status.upper()} at {item.path}:{item.line}. {item.message}"
        lines.append(f"{item.module:{width}}  {answer}{notes}")
    lines += [f"Run time: {' '.join(found.runtime) or 'nothing'}", f"Tests: {' '.join(found.test) or 'nothing'}"]
    return "\n".join(lines)
