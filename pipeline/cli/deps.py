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

    from stdlibs import KNOWN_VERSIONS

    from pipeline import settings
    from pipeline.channels.text import printable
    from pipeline.cli.outcome import FAIL, PASS, expected_errors, wait_for
    from pipeline.errors import BadInput
    from validation.imports import Resolver
    from validation.imports.index import Index
    from validation.imports.inventory import inventory, read_sources

    with expected_errors(as_json):
        if python is not None and python not in KNOWN_VERSIONS:
            raise BadInput(f"--python: give a version such as 3.12, not {python!r}.")
        chosen = settings.load(context.params)
        resolver = Resolver(
            search=None if offline else chosen.web_search(),
            allow=chosen.allow_package,
            deny=chosen.deny_package,
            index=Index.configured(offline=offline),
        )
        try:
            found = wait_for(inventory(resolver, read_sources(folder), python))
            unresolved = any(item.unresolved for item in found.imports)
            if write:
                typer.echo(
                    "Nothing is written while imports are unresolved." if unresolved else _write(folder, found),
                    err=True,
                )
        except FileExistsError as error:
            raise BadInput(f"{error.filename} exists, and is never overwritten. Move it away first.") from None
        except OSError as error:
            raise BadInput(f"{error.filename}: {error.strerror}.") from None
    typer.echo(json.dumps(asdict(found)) if as_json else printable(_text(found)))
    raise typer.Exit(FAIL if unresolved else PASS)


def _write(folder: Path, found: "Inventory") -> str:
    lists = {"requirements.txt": found.runtime} | ({"requirements-test.txt": found.test} if found.test else {})
    for name in lists:
        if (folder / name).exists():
            raise FileExistsError(None, None, folder / name)
    for name, lines in lists.items():
        with (folder / name).open("x", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)
    return f"Wrote {' and '.join(lists)} in {folder}."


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
