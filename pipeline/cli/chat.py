"""`trivet chat`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import options


def chat(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", exists=True, file_okay=False, show_default=False)] = Path(),
    prompt: Annotated[
        str | None, typer.Option("-p", metavar="TEXT", help="Answer once and exit; - reads stdin.")
    ] = None,
    resume: Annotated[str | None, options.option("ID", "Go on with this session.")] = None,
    latest: Annotated[bool, typer.Option("--continue", "-c", help="Go on with the folder's latest session.")] = False,
    model: options.Model = None,
    api_base: options.ApiBase = None,
    context_size: options.ContextSize = None,
    search: options.Search = None,
    base_image: options.BaseImage = None,
) -> None:
    """Work on a folder with an assistant whose commands run in the sandbox."""
    from pipeline import sessions, settings
    from pipeline.channels import questions
    from pipeline.channels.conversation import Terminal
    from pipeline.cli.outcome import FAIL, PASS, expected_errors, wait_for
    from pipeline.errors import BadInput
    from pipeline.inputs import read_description

    with expected_errors(as_json=False):
        if not prompt and not questions.is_attended():
            raise BadInput("There is no terminal to chat at. Pass -p TEXT, or -p - to read standard input.")
        prompt = read_description("-") if prompt == "-" else prompt
        chosen = questions.with_provider(settings.load(context.params))
        terminal = Terminal(one_shot=bool(prompt))
        id_ = resume or (sessions.latest(folder) if latest else None)
        with sessions.reopen(id_, [terminal.show]) if id_ else sessions.create(folder, [terminal.show]) as session:
            done = wait_for(terminal.converse(session, chosen, prompt))
    raise typer.Exit(PASS if done else FAIL)
