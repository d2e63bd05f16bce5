"""`trivet demo`."""

from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.cli.replay import replay
from pipeline.demos import RECORDINGS, Demo


def demo(
    context: typer.Context,
    name: Annotated[Demo, typer.Argument()] = Demo.CALCULATOR,
    output_dir: options.OutputDir = None,
    base_image: options.BaseImage = None,
    as_json: options.Json = False,
) -> None:
    """Build an example from recorded model replies, with no key."""
    replay(context, str(RECORDINGS / f"{name}.jsonl"), output_dir, base_image, as_json)
