"""The Bot API. Every request passes through here, to be retried and to keep the token out of its errors."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiogram import Bot, exceptions, methods
from aiogram.client.default import DefaultBotProperties
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import BufferedInputFile, Document, InlineKeyboardMarkup
from aiohttp import ClientError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_before_delay, wait_exponential

from pipeline.channels.telegram.config import Config
from pipeline.channels.telegram.pieces import pieces
from pipeline.channels.text import one_line
from pipeline.errors import BadInput

T = TypeVar("T")

PATIENCE = 120.0  # seconds for which a request is tried again
BRIEFLY = 5  # seconds for a request that is not worth a wait
POLL = 30  # seconds for which the server may hold a request for updates
MAX_UPLOAD = 50 * 10**6  # bytes


class TelegramError(OSError):
    pass


class Unavailable(TelegramError):
    """It may work later."""

    retry_after = 0


class Conflict(TelegramError):
    """Another program takes this bot's updates."""


class _GetRawUpdates(methods.GetUpdates):
    """Left unparsed, or one update that aiogram cannot read would hold up all that follow, whoever sent it."""

    __returning__ = list[dict[str, Any]]


class Api:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot

    async def call(self, method: methods.TelegramMethod[T], patience: float = PATIENCE) -> T:
        return await self._request(lambda: self._bot(method), patience)

    async def attempt(self, method: methods.TelegramMethod[T]) -> T | None:
        """For what is not worth a wait or an error, such as a sign of life."""
        with suppress(TelegramError, BadInput):
            return await self._request(lambda: self._bot(method, request_timeout=BRIEFLY), patience=0)
        return None

    async def updates(self, offset: int | None) -> list[dict[str, Any]]:
        """Asking from `offset` on confirms those before it."""
        method: methods.TelegramMethod[Any] = _GetRawUpdates(
            offset=offset, timeout=POLL, allowed_updates=["message", "callback_query"]
        )
        return list(await self._request(lambda: self._bot(method, request_timeout=POLL + 15), patience=0))

    async def send(self, chat: int, text: str, buttons: InlineKeyboardMarkup | None = None) -> int | None:
        """In as many messages as it takes. Returns the id of the last."""
        sent = None
        for piece in pieces(text):
            sent = await self.call(methods.SendMessage(chat_id=chat, text=piece, reply_markup=buttons))
        return sent.message_id if sent else None

    async def mention(self, chat: int, text: str) -> None:
        """One message, tried once: for a failure or a farewell, when Telegram itself may be what has failed."""
        await self.attempt(methods.SendMessage(chat_id=chat, text=next(pieces(text))))

    async def upload(self, chat: int, name: str, content: bytes) -> None:
        if len(content) > MAX_UPLOAD:
            raise TelegramError(f"{name} is past Telegram's limit of {MAX_UPLOAD // 10**6} MB.")
        await self.call(methods.SendDocument(chat_id=chat, document=BufferedInputFile(content, name)))

    async def download(self, document: Document) -> bytes:
        file = await self._request(lambda: self._bot.download(document), PATIENCE)
        return file.read() if file else b""

    async def _request(self, request: Callable[[], Awaitable[T]], patience: float) -> T:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable), wait=_pause, stop=stop_before_delay(patience), reraise=True
        )
        return await retrying(self._once, request)

    async def _once(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            return await request()
        except (exceptions.AiogramError, ClientError, TimeoutError, UnicodeError) as error:
            failure = _translated(error, secret=self._bot.token.partition(":")[2])
        raise failure  # out here, so that no traceback leads back to the original, which may quote the address


@asynccontextmanager
async def connect(config: Config) -> AsyncIterator[Api]:
    # No parse mode, so text stays text. No previews: Telegram would fetch whatever address a model wrote, unasked.
    plain = DefaultBotProperties(parse_mode=None, link_preview_is_disabled=True)
    async with Bot(config.token, AiohttpSession(api=TelegramAPIServer.from_base(config.server)), plain) as bot:
        yield Api(bot)


def _pause(state: RetryCallState) -> float:
    failure = state.outcome.exception() if state.outcome else None
    return getattr(failure, "retry_after", 0) or wait_exponential(multiplier=0.5, max=30)(state)


def _translated(error: Exception, secret: str) -> Exception:
    said = one_line((getattr(error, "message", "") or type(error).__name__).replace(secret, "TOKEN"))
    match error:
        case exceptions.TelegramUnauthorizedError():
            return BadInput("Telegram does not accept the bot's token. @BotFather can show it again.")
        case exceptions.TelegramConflictError():
            return Conflict(f"Another program is using this bot. Telegram says: {said}")
        case exceptions.TelegramRetryAfter():
            failure = Unavailable(f"Telegram asks for a pause of {error.retry_after} s.")
            failure.retry_after = error.retry_after
            return failure
        case exceptions.TelegramEntityTooLarge():
            pass
        case exceptions.TelegramNetworkError() | exceptions.TelegramServerError():
            return Unavailable(f"Telegram cannot be reached: {said}")
        case _ if not isinstance(error, exceptions.TelegramAPIError):
            return Unavailable(f"Telegram gave no usable answer: {said}")
    return TelegramError(f"Telegram refused: {said}")
