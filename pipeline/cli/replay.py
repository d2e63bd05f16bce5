"""`trivet replay`."""

from typing import Annotated

import typer

from pipeline.cli import options


def replay(
    context: typer.Context,
    run: Annotated[str, typer.Argument(help="A run's id, or the path of its log.")],
    output_dir: options.OutputDir = None,
    base_image: options.BaseImage = None,
    as_json: options.Json = False,
) -> None:
    """Repeat a run from its log, with no key and at no cost."""
    from pipeline import settings
    from pipeline.cli.outcome import expected_errors
    from pipeline.cli.perform import perform
    from pipeline.runs import replay_of

    with expected_errors(as_json):
        perform(replay_of(run, settings.load(context.params)), as_json)
