"""`trivet sessions`."""

from typing import Annotated

import typer


def sessions(
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only those in which this was said.")] = "",
) -> None:
    """List the chat sessions, the last used first."""
    from pipeline.channels.text import one_line
    from pipeline.cli.outcome import expected_errors
    from pipeline.sessions import transcripts

    with expected_errors(as_json=False):
        lines = [
            f"{each.id}  {each.updated:%Y-%m-%d %H:%M}  {one_line(str(each.workspace))}  {one_line(passage, 80)}"
            for each in transcripts()
            if (passage := each.find(search) if search else each.title)
        ]
    nothing = "No session holds that text." if search else "There are no sessions. `trivet chat` starts one."
    typer.echo("\n".join(lines) or nothing, err=not lines)
