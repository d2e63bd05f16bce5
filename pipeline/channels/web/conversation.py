"""An open chat: takes the page's lines one at a time, and holds the assistant's question until the page answers."""

import asyncio
import secrets
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass, field

from pipeline.channels.text import verbatim
from pipeline.channels.web.steps import Commanded, Drafts
from pipeline.chat import Chat, open_chat
from pipeline.errors import EXPECTED, BadInput
from pipeline.sessions import OpenSession
from pipeline.settings import Settings
from roles.core.model import Stalled
from roles.core.permissions import Answer, Question
from roles.core.tool import ToolError

CLOSED: dict[str, object] = {"status": "closed", "waiting": "", "drafts": {}, "commands": {}, "question": None}


@dataclass(frozen=True)
class _Asked:
    question: Question
    answer: asyncio.Future[Answer] = field(default_factory=asyncio.Future)
    id: str = field(default_factory=secrets.token_hex)  # so that a late click cannot answer the next question


class Conversation:
    def __init__(self, opening: AbstractContextManager[OpenSession], settings: Settings, drafts: Drafts) -> None:
        """The session is opened here and now, so that the caller hears of a refusal."""
        self._held = ExitStack()
        self.session = self._held.enter_context(opening)
        self._drafts = drafts
        self._commands: dict[str, str] = {}
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._line = ""  # that is being dealt with
        self._turn: asyncio.Task[None] | None = None
        self._asked: _Asked | None = None
        self.task = asyncio.create_task(self._converse(settings))
        self.task.add_done_callback(lambda _: self._held.close())

    @property
    def status(self) -> str:
        return "asking" if self._asked else "working" if self._line else "open"

    def state(self) -> dict[str, object]:
        question = self._asked and {name: verbatim(text) for name, text in asdict(self._asked.question).items()}
        return {
            "status": self.status,
            "waiting": "" if self._turn else self._line,  # while the sandbox starts
            "drafts": dict(self._drafts.by_agent) if self._line else {},
            "commands": self._commands,
            "question": self._asked and question and {"id": self._asked.id, **question},
        }

    def say(self, line: str) -> None:
        if self._line:
            raise BadInput("The assistant is still at work. Wait for it, or stop it.")
        self._line = line
        self._lines.put_nowait(line)

    def interrupt(self) -> None:
        if self._line:
            _cancel(self._turn or self.task)

    async def aclose(self) -> None:
        _cancel(self.task)
        await asyncio.wait([self.task])

    async def ask(self, question: Question) -> Answer:
        """Permissions puts one question at a time."""
        self._asked = _Asked(question)
        try:
            return await self._asked.answer
        finally:
            self._asked = None

    def answer(self, id_: str, answer: Answer) -> None:
        if not self._asked or self._asked.id != id_ or self._asked.answer.done():
            raise BadInput("That question is no longer open.")
        if answer.scope == "session" and not self._asked.question.for_session:
            raise BadInput("This can be allowed only once.")
        self._asked.answer.set_result(answer)

    async def _converse(self, settings: Settings) -> None:
        try:
            async with open_chat(self.session, settings, self) as chat:
                self._commands = {name: command.help for name, command in sorted(chat.commands.items())}
                while True:
                    self._turn = asyncio.create_task(self._respond(chat, await self._lines.get()))
                    await self._await_turn(self._turn)
                    self._turn, self._line = None, ""
        except EXPECTED as error:
            self.session.log.note(f"The chat was closed: {error}")
        finally:
            if self._line and not self._turn:  # it is in no log yet, and may have been long in the writing
                self.session.log.append(Commanded(line=self._line, text="Not sent."))

    async def _await_turn(self, turn: asyncio.Task[None]) -> None:
        """A cancelled turn does not end the chat. A cancelled chat ends its turn."""
        try:
            await turn
        except asyncio.CancelledError:
            self.session.log.note("Interrupted.")
            if self.task.cancelling():
                raise

    async def _respond(self, chat: Chat, line: str) -> None:
        try:
            if (shown := await chat.command(line)) is None:
                await chat.say(line)
            else:
                self.session.log.append(Commanded(line=line, text=shown))
        except (*EXPECTED, Stalled, ToolError) as error:  # none of these ends the chat
            self.session.log.note(f"Stopped: {error}")


def _cancel(task: asyncio.Task[None]) -> None:
    if not task.cancelling():  # a second cancellation would cut its clean-up short
        task.cancel()
