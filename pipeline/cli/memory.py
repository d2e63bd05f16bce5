"""`trivet memory`."""

from pathlib import Path
from typing import Annotated

import typer


def memory(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[list | add TEXT | edit ID TEXT | forget ID | accept ID]", show_default=False),
    ] = None,
    project: Annotated[bool, typer.Option("--project", help="Add it for this folder alone.")] = False,
) -> None:
    """Show or change what Trivet remembers."""
    from pipeline.channels.text import printable
    from pipeline.cli.outcome import expected_errors
    from pipeline.errors import BadInput
    from pipeline.runs import memory_store
    from roles.capabilities.memory.commands import perform

    action, *rest = words or ["list"]
    with expected_errors(as_json=False):
        if project and action != "add":
            raise BadInput("--project goes only with `add`.")
        line = " ".join((action, "--project" if project else "", *rest))
        typer.echo(printable(perform(memory_store(), Path.cwd(), line)))
