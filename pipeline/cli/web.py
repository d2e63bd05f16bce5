"""`trivet web`."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.demos import RECORDINGS


def web(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", exists=True, file_okay=False, show_default=False)] = Path(),
    demo: Annotated[bool, typer.Option("--demo", help="Offer recorded runs, which need no key.")] = False,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="On 127.0.0.1; 0 takes any.")] = 8484,
    model: options.Model = None,
    api_base: options.ApiBase = None,
    context_size: options.ContextSize = None,
    search: options.Search = None,
    base_image: options.BaseImage = None,
) -> None:
    """Start and watch runs, and chat about a folder, in a browser."""
    from pipeline import casting, settings
    from pipeline.channels.web.server import serving
    from pipeline.cli.outcome import expected_errors, wait_for

    with expected_errors(as_json=False):
        chosen = settings.load(context.params)
        casting.cast(chosen, lambda _: None)  # settings that no run could use are refused here, not on the page
        demos = {path.stem: path for path in sorted(RECORDINGS.glob("*.jsonl")) if demo}
        wait_for(_serve(serving(chosen, folder.resolve(), port, demos)))


async def _serve(server: AbstractAsyncContextManager[str]) -> None:
    import asyncio

    async with server as address:
        typer.echo(address)
        typer.echo("Open this address, and keep it to yourself. Ctrl-C stops all that was started from it.", err=True)
        await asyncio.Future()
