"""One chat. Its messages are answered in order, and it waits for no other chat."""

import asyncio
import re
import traceback
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any

from aiogram.types import CallbackQuery, Message

from pipeline.archive import zipped
from pipeline.channels.telegram import building
from pipeline.channels.telegram.activity import Activity
from pipeline.channels.telegram.api import Api
from pipeline.channels.telegram.approvals import Approvals
from pipeline.channels.telegram.home import Home
from pipeline.channels.telegram.pieces import LIMIT
from pipeline.chat import Chat, open_chat
from pipeline.errors import EXPECTED
from pipeline.flow import carry_out
from pipeline.records import Record
from pipeline.runs import Job, Run
from pipeline.settings import Settings
from roles.core.model import Stalled
from roles.core.tool import ToolError
from sandbox.threads import in_thread
from sandbox.workspace import Workspace

HELP = f"""/build makes a tested Python project, and sends it as a zip. {building.HOW}
/stop ends the work in hand, and drops what is waiting.
/files sends this chat's workspace as a zip.
/new starts a new session. The workspace stays.
/commands lists the assistant's own commands, such as /undo and /plan.

Any other message goes to the assistant, which asks before it changes a file or runs a command."""

GAP = 1.0  # seconds within which the next part of a long message arrives
_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?:\s+(.*))?", re.S)


class Room:
    def __init__(self, api: Api, chat: int, me: str, settings: Settings, log: Callable[[str], None]) -> None:
        self._api, self._id, self._me, self._settings, self._log = api, chat, me, settings, log
        self._home, self._approvals, self._activity = Home(chat), Approvals(api, chat), Activity(api, chat)
        self._chat: Chat | None = None
        self._opened = AsyncExitStack()
        self._turn = asyncio.Lock()
        self._work: set[asyncio.Task[None]] = set()  # what /stop ends
        self._asides: set[asyncio.Task[None]] = set()
        self._unfinished: dict[int, list[str]] = {}  # by user, the parts so far of a long message

    def hear(self, message: Message, user: int) -> None:
        text = message.text or message.caption or ""
        command, addressee, _ = _parsed(text)
        quoted = message.reply_to_message
        if addressee and addressee.lower() != self._me.lower():
            return
        if command == "stop":
            self._start(self._stop(set(self._work)), self._asides)
        elif user in self._unfinished and message.text:
            self._unfinished[user].append(text)
        elif command in ("start", "help"):
            self._start(self._say(HELP), self._asides)
        elif command != "build" and not message.text:
            if text or message.document or message.chat.type == "private":  # not for a group's comings and goings
                self._start(self._say(f"Only text is read here. To build a project: {building.HOW}"), self._asides)
        elif command or not quoted or not self._approvals.refuse(quoted.message_id, text):
            parts = [text]
            if len(text) > LIMIT // 3:
                self._unfinished[user] = parts
            self._start(self._attend(message, user, parts), self._work)

    def press(self, button: CallbackQuery) -> None:
        self._start(self._approvals.press(button), self._asides)

    async def close(self) -> None:
        was_busy = bool(self._work)
        await _ended(self._work | self._asides)
        await self._opened.aclose()
        if was_busy:
            await self._api.mention(self._id, "The bot is shutting down, so the work in hand was stopped.")

    async def _attend(self, message: Message, user: int, parts: list[str]) -> None:
        if self._unfinished.get(user) is parts:
            await self._gather(user, parts)
        if self._turn.locked():
            hint = (
                "Answer the open question by button." if self._approvals.is_asking else "/stop ends the work in hand."
            )
            self._start(self._say(f"That will be next. {hint}"), self._asides)
        async with self._turn:
            text = "\n".join(parts)
            command, _, rest = _parsed(text)
            match command:
                case "build":
                    await self._build(await building.description_in(message, rest, self._api))
                case "files":
                    await self._send_files()
                case "new":
                    await self._start_afresh()
                case "commands":
                    await self._converse("/help")
                case _:
                    await self._converse(f"/{command} {rest}" if command else text)

    async def _gather(self, user: int, parts: list[str]) -> None:
        """Telegram's apps send a long text as several messages. Half a description must not start a run."""
        try:
            seen = 0
            while seen < len(parts):
                seen = len(parts)
                await asyncio.sleep(GAP)
        finally:
            del self._unfinished[user]

    async def _converse(self, line: str) -> None:
        async with self._activity.shown():
            chat = self._chat or await self._open()
            if (reply := await chat.command(line)) is None:
                reply = await chat.say(line)
        await self._say(reply if reply.strip() else "Done.")

    async def _open(self) -> Chat:
        async with AsyncExitStack() as stack:
            session = stack.enter_context(self._home.session([self._activity]))
            self._chat = await stack.enter_async_context(open_chat(session, self._settings, self._approvals))
            self._opened = stack.pop_all()
        return self._chat

    async def _start_afresh(self) -> None:
        self._chat = None
        self._home.leave_session()
        await self._opened.aclose()
        await self._say("This is a new session.")

    async def _build(self, description: str) -> None:
        job = Job(description, self._settings, folder=self._home.workspace, delivers=False)
        async with self._activity.shown():
            run = Run(self._settings.budget(), [self._activity])
            run.log.note(f"Run {run.id} has begun. /stop ends it.")
            try:
                report = await carry_out(job, run)
            except asyncio.CancelledError:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                raise Stalled("the run was ended from outside this chat.") from None
        await self._say(building.verdict_of(report))
        if archive := await in_thread(building.archive_of, Record(run.folder)):
            await self._api.upload(self._id, *archive)

    async def _send_files(self) -> None:
        if files := await in_thread(Workspace(self._home.workspace).snapshot):
            await self._api.upload(self._id, "workspace.zip", await in_thread(zipped, files, "workspace"))
        else:
            await self._say("The workspace is empty.")

    async def _stop(self, work: set[asyncio.Task[None]]) -> None:
        await _ended(work)
        await self._say("Stopped." if work else "Nothing is running.")

    async def _say(self, text: str) -> None:
        await self._api.send(self._id, text)

    def _start(self, work: Coroutine[Any, Any, None], among: set[asyncio.Task[None]]) -> None:
        task = asyncio.create_task(work)
        among.add(task)
        task.add_done_callback(among.discard)
        task.add_done_callback(self._report_failure)

    def _report_failure(self, task: asyncio.Task[None]) -> None:
        """No failure ends the chat, or the bot."""
        if task.cancelled() or not (error := task.exception()):
            return
        is_expected = isinstance(error, (*EXPECTED, Stalled, ToolError))
        self._log(f"Chat {self._id}: {error if is_expected else ''.join(traceback.format_exception(error))}")
        reason = str(error) if is_expected else "a fault in Trivet. The bot's terminal has the details."
        self._start(self._api.mention(self._id, f"Stopped: {reason}"), self._asides)


def _parsed(text: str) -> tuple[str, str, str]:
    """The command, the bot that it is for and the rest. Each may be empty."""
    name, addressee, rest = match.groups("") if (match := _COMMAND.fullmatch(text)) else ("", "", "")
    return name.lower(), addressee, rest


async def _ended(tasks: set[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
