"""A chat at a terminal: reads the user's lines, and shows the replies as they stream."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console
from rich.text import Text

from pipeline.channels.approval import ask
from pipeline.channels.questions import is_attended
from pipeline.channels.text import one_line, printable
from pipeline.chat import Chat, open_chat
from pipeline.errors import EXPECTED
from pipeline.runs import data_folder
from pipeline.sessions import OpenSession
from pipeline.settings import Settings
from roles.assistant import NAME
from roles.core.events import Event, Noted, Replied, Returned, Streamed, Told
from roles.core.model import Stalled
from roles.core.permissions import Answer, Nobody, Question
from roles.core.tool import ToolError


class Terminal:
    def __init__(self, *, one_shot: bool) -> None:
        """In one shot, stdout gets the answer alone, and all else goes to stderr."""
        self._one_shot = one_shot
        self._console = Console(stderr=one_shot, soft_wrap=True)
        self._keyboard = asyncio.Lock()
        self._waiting = self._console.status("")  # a spinner, while the assistant has nothing to show
        self._in_line = False

    def show(self, event: Event) -> None:
        match event:
            case Streamed() if event.text and event.agent == NAME and not self._one_shot:
                self._waiting.stop()
                self._console.print(Text(printable(event.text)), end="")
                self._in_line = True
            case Replied():
                self._say("")
                self._spin()
            case Told() if event.sender == "user":
                self._spin()
            case Returned():
                who = "" if event.agent == NAME else f"{event.agent}: "
                line = one_line(f"{who}{one_line(event.caption, 60)}: {event.text}", self._console.width - 2)
                self._say(f"  {line}", "dim" if event.ok else "red")
                self._spin()
            case Told() if event.sender != "trivet":
                self._say(f"  {event.sender}: {one_line(event.text, 160)}", "dim")
            case Noted():
                self._say(one_line(event.text, 600), "yellow")

    async def ask(self, question: Question) -> Answer:
        async with self._keyboard:
            self._say("")
            return await ask(question, self._console)

    async def converse(self, session: OpenSession, settings: Settings, prompt: str | None) -> bool:
        """False if the one prompt got no answer."""
        async with open_chat(session, settings, self if is_attended() else Nobody()) as chat:
            if prompt:
                return await self._answer_once(chat, prompt)
            self._say(f"Session {chat.id} in {session.workspace}. /help lists commands; Ctrl-D leaves.", "dim")
            if session.title:
                self._say(f"It began with: {one_line(session.title)}", "dim")
            await self._read_lines(chat)
        return True

    async def _answer_once(self, chat: Chat, prompt: str) -> bool:
        try:
            answer = await chat.command(prompt) or await chat.say(prompt)
        except (Stalled, ToolError) as reason:
            self._say(f"Stopped: {reason}", "red")
            return False
        finally:
            self._say("")
        Console(soft_wrap=True).print(Text(printable(answer)))
        return True

    async def _read_lines(self, chat: Chat) -> None:
        (history := data_folder() / "chat-history").touch(0o600)
        words = WordCompleter([f"/{name}" for name in (*chat.commands, "exit")], sentence=True)
        lines = PromptSession[str]("> ", history=FileHistory(history), completer=words, complete_while_typing=False)
        while True:
            try:
                async with self._keyboard:
                    self._say("")
                    with patch_stdout(raw=True):  # a background job may print meanwhile
                        line = (await lines.prompt_async()).strip()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if line == "/exit":
                return
            if line:
                await self._interruptibly(self._respond(chat, line))

    async def _respond(self, chat: Chat, line: str) -> None:
        try:
            if (shown := await chat.command(line)) is None:
                await chat.say(line)
            self._say(shown or "")
        except (*EXPECTED, Stalled, ToolError) as error:  # none of these ends the chat
            self._say(f"Stopped: {error}", "red")

    async def _interruptibly(self, work: Coroutine[Any, Any, None]) -> None:
        """Ctrl-C ends the turn, and not the chat."""
        loop, turn = asyncio.get_running_loop(), asyncio.ensure_future(work)
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(turn.cancel))
        try:
            await asyncio.wait([turn])
        finally:
            signal.signal(signal.SIGINT, before)
            turn.cancel()
        if turn.cancelled():
            self._say("Interrupted.", "yellow")
        else:
            turn.result()

    def _spin(self) -> None:
        if self._console.is_terminal and not self._keyboard.locked():
            self._waiting.start()

    def _say(self, text: str, style: str = "") -> None:
        self._waiting.stop()
        if self._in_line:
            self._console.print()
        self._in_line = False
        if text:
            self._console.print(Text(printable(text), style))
