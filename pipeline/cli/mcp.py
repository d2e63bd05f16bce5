"""`trivet mcp`."""

import typer

from pipeline.cli import options


def mcp(
    context: typer.Context,
    model: options.Model = None,
    api_base: options.ApiBase = None,
    context_size: options.ContextSize = None,
    search: options.Search = None,
    base_image: options.BaseImage = None,
) -> None:
    """Offer run, check and deps to other agents, as an MCP server on stdio."""
    import asyncio
    import os

    from pipeline import extras, settings
    from pipeline.cli.outcome import INTERRUPTED, expected_errors, wait_for

    with expected_errors(as_json=False):
        extras.require("mcp", "mcp")
        from pipeline.channels.mcp.server import Tools, serve

        for_check = settings.load(context.params, dotenv=False)  # first: loading `.env` changes the environment
        tools = Tools(settings.load(context.params), for_check)

        async def serving() -> None:
            try:
                await serve(tools)
            except asyncio.CancelledError:
                os._exit(INTERRUPTED)  # all is cleaned up, and nothing else ends the SDK's read of standard input

        wait_for(serving())
