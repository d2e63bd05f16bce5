"""Puts an agent's questions to one chat, with a button for each answer."""

import asyncio
import secrets
from dataclasses import dataclass

from aiogram import methods
from aiogram.types import CallbackQuery, InlineKeyboardButton, InlineKeyboardMarkup

from pipeline.channels.telegram.api import Api, TelegramError
from pipeline.channels.telegram.pieces import LIMIT, pieces
from pipeline.channels.text import one_line, verbatim
from roles.core.permissions import Answer, Question

LAPSE = 300.0  # seconds
_ROOM = LIMIT - 100  # for a question; its outcome is added later
_OUTCOMES = {"once": "Allowed.", "session": "Allowed for the session.", "no": "Refused."}


@dataclass
class _Open:
    buttons: dict[str, Answer]  # by their data, which is random: a button from before a restart answers nothing new
    answer: asyncio.Future[Answer]
    message: int | None = None


class Approvals:
    def __init__(self, api: Api, chat: int) -> None:
        self._api, self._chat = api, chat
        self._open: list[_Open] = []

    async def ask(self, question: Question) -> Answer:
        labels = {Answer("once"): "Allow", Answer("session"): "For the session", Answer("no"): "Refuse"}
        buttons = {secrets.token_hex(8): each for each in labels if each.scope != "session" or question.for_session}
        row = [InlineKeyboardButton(text=labels[answer], callback_data=data) for data, answer in buttons.items()]
        asked = _Open(buttons, asyncio.get_running_loop().create_future())
        self._open.append(asked)
        text, outcome = "", "Withdrawn."
        try:
            text = await self._presented(question)
            asked.message = await self._api.send(self._chat, text, InlineKeyboardMarkup(inline_keyboard=[row]))
            async with asyncio.timeout(LAPSE):
                answer = await asked.answer
            outcome = _OUTCOMES[answer.scope]
        except TimeoutError:
            answer, outcome = Answer("no", "The user did not answer in time."), "No answer, so refused."
        except TelegramError:
            answer = Answer("no", "The user could not be asked.")
        finally:
            self._open.remove(asked)
            if asked.message:  # an edit also takes the buttons away
                closed = f"{text}\n\n{outcome}"
                await self._api.attempt(
                    methods.EditMessageText(chat_id=self._chat, message_id=asked.message, text=closed)
                )
        return answer

    async def press(self, button: CallbackQuery) -> None:
        asked = next((each for each in self._waiting() if button.data in each.buttons), None)
        if asked and button.data:
            asked.answer.set_result(asked.buttons[button.data])
        note = None if asked else "That question is closed."
        await self._api.attempt(methods.AnswerCallbackQuery(callback_query_id=button.id, text=note))

    def refuse(self, message: int, reason: str) -> bool:
        """False unless `message` is an open question."""
        if asked := next((each for each in self._waiting() if each.message == message), None):
            asked.answer.set_result(Answer("no", f"The user says: {reason}"))
        return asked is not None

    @property
    def is_asking(self) -> bool:
        return bool(self._waiting())

    def _waiting(self) -> list[_Open]:
        return [each for each in self._open if not each.answer.done()]

    async def _presented(self, question: Question) -> str:
        """The text to go above the buttons. Nothing that is approved is left out: a long question goes as a file."""
        title = verbatim(f"{question.agent} asks: {question.title}")
        session = question.for_session and f"For the session means: {question.for_session}"
        whole = "\n\n".join(filter(None, (title, verbatim(question.preview), verbatim(session))))
        if next(pieces(whole, _ROOM)) == whole:
            return whole
        await self._api.upload(self._chat, "question.txt", whole.encode())
        return f"{one_line(title)}\n\nThe whole question is in question.txt, above."
