"""Shows that work is going on: "typing", and one quiet message that is edited to hold the latest steps."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiogram import methods

from pipeline.channels.headlines import headline
from pipeline.channels.telegram.api import Api
from pipeline.channels.telegram.pieces import pieces
from roles.assistant import NAME
from roles.core.events import Briefed, Event

BEAT = 5.0  # seconds; "typing" lasts this long, and a group takes only 20 messages a minute
LINES = 10


class Activity:
    def __init__(self, api: Api, chat: int) -> None:
        self._api, self._chat = api, chat
        self._lines: deque[str] = deque(maxlen=LINES)
        self._message: int | None = None
        self._shown = ""

    def __call__(self, event: Event) -> None:
        is_plain_to_see = isinstance(event, Briefed) and event.agent == NAME
        if not is_plain_to_see and (line := headline(event)):
            self._lines.append(line)

    @asynccontextmanager
    async def shown(self) -> AsyncIterator[None]:
        beating = asyncio.create_task(self._beat())
        try:
            yield
            beating.cancel()
            await self._update()
        finally:
            beating.cancel()
            self._lines.clear()
            self._message, self._shown = None, ""

    async def _beat(self) -> None:
        while True:
            await self._api.attempt(methods.SendChatAction(chat_id=self._chat, action="typing"))
            await asyncio.sleep(BEAT)
            await self._update()

    async def _update(self) -> None:
        if (text := next(pieces("\n".join(self._lines)), "")) == self._shown:
            return
        self._shown = text
        if self._message:
            await self._api.attempt(methods.EditMessageText(chat_id=self._chat, message_id=self._message, text=text))
        else:
            sent = await self._api.attempt(
                methods.SendMessage(chat_id=self._chat, text=text, disable_notification=True)
            )
            self._message = sent.message_id if sent else None
