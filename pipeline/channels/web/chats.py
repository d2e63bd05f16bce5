"""Opens, lists and closes chats. One that is closed, or open at a terminal, can still be read."""

import asyncio
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pipeline import sessions
from pipeline.channels.text import one_line
from pipeline.channels.web.bodies import Json, Typed, body
from pipeline.channels.web.conversation import CLOSED, Conversation
from pipeline.channels.web.logs import Logs
from pipeline.channels.web.steps import Commanded, Drafts
from pipeline.errors import BadInput
from pipeline.runs import LOG
from pipeline.settings import Settings
from roles.assistant import NAME
from roles.core import log
from roles.core.permissions import Answer
from sandbox.threads import in_thread


class Line(BaseModel, extra="forbid"):
    message: Typed


class Decision(BaseModel, extra="forbid"):
    question: str
    scope: Literal["once", "session", "no"]
    reason: str = ""


class Chats(Logs):
    partner = NAME

    def __init__(self, settings: Settings, workspace: Path) -> None:
        super().__init__(sessions.sessions_folder(), [Commanded])
        self._settings, self._workspace = settings, workspace
        self._open: dict[str, Conversation] = {}

    async def aclose(self) -> None:
        await asyncio.gather(*map(Conversation.aclose, self._open.values()))

    def routes(self) -> list[Route]:
        return [
            *super().routes(),
            Route("/sessions", self._say, methods=["POST"]),
            Route("/sessions/latest/{count:int}", self._list),
            Route("/sessions/{id}", self._say, methods=["POST"]),
            Route("/sessions/{id}/answer", self._answer, methods=["POST"]),
            Route("/sessions/{id}/stop", self._stop, methods=["POST"]),
            Route("/sessions/{id}/close", self._close, methods=["POST"]),
        ]

    def state(self, folder: Path) -> dict[str, object]:
        opened, conversation = log.first(folder / LOG, sessions.Opened), self._open.get(folder.name)
        return {"folder": opened and opened.workspace, **(conversation.state() if conversation else CLOSED)}

    async def _list(self, request: Request) -> Response:
        latest = await in_thread(lambda: list(islice(sessions.transcripts(), request.path_params["count"])))
        # One in which only commands have been typed is no transcript yet, but it holds a container.
        listed = {each.id for each in latest}
        latest += (each.session for id_, each in self._open.items() if id_ not in listed)
        return Json(
            [
                {
                    "id": each.id,
                    "status": self._open[each.id].status if each.id in self._open else "closed",
                    "title": one_line(each.title[:1000]) or "A new chat",
                    "at": each.updated.timestamp(),
                }
                for each in sorted(latest, key=lambda each: each.id not in self._open)
            ]
        )

    async def _say(self, request: Request) -> Response:
        line = await body(request, Line)
        id_ = self.folder(request).name if request.path_params else ""
        conversation = self._open.get(id_) or self._begin(id_)
        conversation.say(line.message)
        return Json({"id": conversation.session.id})

    def _begin(self, id_: str) -> Conversation:
        drafts = Drafts()
        opening = sessions.reopen(id_, [drafts]) if id_ else sessions.create(self._workspace, [drafts])
        conversation = Conversation(opening, self._settings, drafts)
        self._open[conversation.session.id] = conversation
        conversation.task.add_done_callback(lambda _: self._open.pop(conversation.session.id))
        return conversation

    async def _answer(self, request: Request) -> Response:
        decision = await body(request, Decision)
        reason = f"The user says: {decision.reason.strip()}" if decision.reason.strip() else ""
        self._conversation(request).answer(decision.question, Answer(decision.scope, reason))
        return Response(status_code=204)

    async def _stop(self, request: Request) -> Response:
        self._conversation(request).interrupt()
        return Response(status_code=204)

    async def _close(self, request: Request) -> Response:
        await self._conversation(request).aclose()
        return Response(status_code=204)

    def _conversation(self, request: Request) -> Conversation:
        if conversation := self._open.get(request.path_params["id"]):
            return conversation
        raise BadInput("This chat is not open here.")
