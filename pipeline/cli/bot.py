"""`trivet bot`."""

import typer

from pipeline.cli import options


def bot(
    context: typer.Context,
    model: options.Model = None,
    api_base: options.ApiBase = None,
    context_size: options.ContextSize = None,
    search: options.Search = None,
    base_image: options.BaseImage = None,
) -> None:
    """Chat and build projects over Telegram, for the users on an allowlist."""
    from pipeline import extras, settings
    from pipeline.channels import questions
    from pipeline.channels.telegram import config
    from pipeline.channels.text import printable
    from pipeline.cli.outcome import expected_errors, wait_for

    def log(text: str) -> None:
        typer.echo(printable(text), err=True)

    with expected_errors(as_json=False):
        extras.require("telegram", "aiogram")
        telegram = config.load()
        chosen = questions.with_provider(settings.load(context.params))
        from pipeline.channels.telegram.bot import serve

        wait_for(serve(telegram, chosen, log))
