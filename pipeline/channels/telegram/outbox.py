"""Messages to the allowlisted users, from any process. The bot need not be running."""

from importlib import import_module

from pipeline import extras
from pipeline.channels.telegram import config
from pipeline.errors import BadInput
from sandbox.threads import in_thread


def is_configured() -> bool:
    """Settings that are wrong count too, so that `notify` says what is wrong with them."""
    try:
        config.load()
    except BadInput as error:
        return not isinstance(error, config.NotConfigured)
    return True


async def notify(text: str) -> None:
    """Raises one of `errors.EXPECTED` if nobody was reached. One who has blocked the bot holds up nobody else."""
    chosen = config.load()
    extras.require("telegram", "aiogram")
    await in_thread(import_module, "aiogram")  # takes seconds
    from pipeline.channels.telegram.api import TelegramError, connect

    failures = []
    async with connect(chosen) as api:
        for user in sorted(chosen.users):
            try:
                await api.send(user, text)
            except TelegramError as error:
                failures.append(f"User {user} was not reached. {error}")
    if len(failures) == len(chosen.users):
        raise TelegramError(" ".join(failures))
