"""The routes that runs and chats share: their steps, one step in full, and the context of a call."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pipeline.channels.web import steps
from pipeline.channels.web.bodies import Json
from pipeline.channels.web.context import context_of
from pipeline.channels.web.journal import journals
from pipeline.runs import LOG
from roles.core.events import Event, Replied
from sandbox.threads import in_thread


class Logs(ABC):
    """Of the folders in `parent`, whose name is also the first part of the routes."""

    partner = ""  # the agent that the user talks to

    def __init__(self, parent: Path, kinds: Iterable[type[Event]]) -> None:
        self._parent, self._journal = parent, journals(kinds)

    @abstractmethod
    def state(self, folder: Path) -> dict[str, object]:
        """What the page needs to know that is not in the log."""

    def routes(self) -> list[Route]:
        one = f"/{self._parent.name}/{{id}}"
        return [
            Route(one + "/from/{start:int}", self._steps),
            Route(one + "/steps/{step:int}", self._step),
            Route(one + "/steps/{step:int}/context", self._context),
        ]

    def folder(self, request: Request) -> Path:
        id_: str = request.path_params["id"]
        if not id_.replace("-", "").isalnum() or not (self._parent / id_ / LOG).is_file():
            raise HTTPException(404, f"There is no {id_} in {self._parent}.")
        return self._parent / id_

    async def events(self, request: Request) -> Sequence[Event]:
        return await self._journal(self.folder(request) / LOG).events()

    async def _steps(self, request: Request) -> Response:
        state = self.state(self.folder(request))  # first, so that the page never hears of an end before its steps
        events = await self.events(request)
        listed = await in_thread(steps.listed, events, request.path_params["start"])
        return Json({"steps": listed, "next": len(events), **state})

    async def _step(self, request: Request) -> Response:
        return Json(steps.unfolded((await self._up_to_step(request))[-1]))

    async def _context(self, request: Request) -> Response:
        *before, reply = await self._up_to_step(request)
        if not isinstance(reply, Replied):
            raise HTTPException(404, "That step is not a call to a model.")
        return Json(await in_thread(context_of, reply, before, self.partner))

    async def _up_to_step(self, request: Request) -> Sequence[Event]:
        events, step = await self.events(request), request.path_params["step"]
        if step >= len(events):
            raise HTTPException(404, "There is no such step.")
        return events[: step + 1]
