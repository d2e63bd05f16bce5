"""Long polling: takes each update from an allowlisted user to the room of its chat."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aiogram import methods
from aiogram.types import Update
from filelock import FileLock, Timeout
from pydantic import ValidationError

from pipeline.channels.telegram.api import Api, Conflict, Unavailable, connect
from pipeline.channels.telegram.config import Config
from pipeline.channels.telegram.room import Room
from pipeline.checkup import check_model
from pipeline.errors import EXPECTED, BadInput
from pipeline.runs import data_folder
from pipeline.schedules import keep_time
from pipeline.settings import Settings
from roles.core.concurrency import together
from sandbox.engine import uninterrupted

PAUSE, MAX_PAUSE = 1.0, 30.0  # seconds after a failed poll; it doubles
MAX_CONFLICTS = 3  # in a row. One may be a poll that a process left behind; more mean a rival or a webhook.


async def serve(config: Config, settings: Settings, log: Callable[[str], None]) -> None:
    """Also runs the schedules. Until cancelled, or until the token is refused or another program holds the bot."""
    async with connect(config) as api:
        me = await api.call(methods.GetMe(), patience=5)
        with _sole(me.id):
            log(f"@{me.username} is listening to {', '.join(map(str, sorted(config.users)))}. Ctrl-C ends it.")
            listening = _listen(api, me.username or "", config.users, settings, log)
            await together(listening, keep_time(settings, log), _warm_up(settings, log))


async def _warm_up(settings: Settings, log: Callable[[str], None]) -> None:
    """The model's library takes seconds to load, and a missing key is better learnt of at the terminal."""
    try:
        log(f"Model: {await check_model(settings)}")
    except EXPECTED as error:
        log(str(error))


async def _listen(api: Api, me: str, users: frozenset[int], settings: Settings, log: Callable[[str], None]) -> None:
    rooms: dict[int, Room] = {}

    def room(chat: int) -> Room:
        if chat not in rooms:
            rooms[chat] = Room(api, chat, me, settings, log)
        return rooms[chat]

    try:
        async for user, update in _admitted(_updates(api, log), users, log):
            if message := update.message:
                room(message.chat.id).hear(message, user)
            elif (button := update.callback_query) and button.message:
                room(button.message.chat.id).press(button)
    finally:
        await uninterrupted(together(*(each.close() for each in rooms.values())))


@contextmanager
def _sole(bot: int) -> Iterator[None]:
    """Telegram would favour a second process, at the cost of the first one's work in hand."""
    try:
        lock = FileLock(data_folder() / "telegram" / f"{bot}.lock").acquire(blocking=False)
    except Timeout:
        raise BadInput("This bot is already running on this machine.") from None
    with lock:
        yield


async def _updates(api: Api, log: Callable[[str], None]) -> AsyncIterator[dict[str, Any]]:
    offset, pause, conflicts = None, PAUSE, 0
    while True:
        try:
            updates = await api.updates(offset)
        except (Unavailable, Conflict) as error:
            conflicts = conflicts + 1 if isinstance(error, Conflict) else 0
            if conflicts == MAX_CONFLICTS:
                raise
            log(f"{error} (trying again)")
            await asyncio.sleep(getattr(error, "retry_after", 0) or pause)
            pause = min(2 * pause, MAX_PAUSE)
            continue
        pause, conflicts = PAUSE, 0
        for update in updates:
            offset = update["update_id"] + 1
            yield update


async def _admitted(
    updates: AsyncIterator[dict[str, Any]], users: frozenset[int], log: Callable[[str], None]
) -> AsyncIterator[tuple[int, Update]]:
    """The one way in, for messages and buttons, in any chat. A stranger gets no answer at all."""
    strangers = set()
    async for update in updates:
        user = (update.get("message") or update.get("callback_query") or {}).get("from", {}).get("id")
        if user in users:
            try:
                yield user, Update.model_validate(update)
            except ValidationError:
                log(f"An update from user {user} could not be read. A newer aiogram may help.")
        elif user and user not in strangers:
            strangers.add(user)
            log(f"Ignoring user {user}, who is not on the allowlist.")
