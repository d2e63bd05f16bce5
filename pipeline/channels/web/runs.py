"""Starts, lists, stops and hands out runs."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from pipeline import casting, summary
from pipeline.archive import zipped
from pipeline.channels.text import one_line
from pipeline.channels.web.bodies import Json, Typed, body, complaint
from pipeline.channels.web.logs import Logs
from pipeline.channels.web.steps import Drafts
from pipeline.errors import EXPECTED, BadInput
from pipeline.events import KINDS, Specified, Started
from pipeline.flow import carry_out
from pipeline.records import Record, records
from pipeline.runs import PROJECT, Job, Run, replay_of, runs_folder
from pipeline.settings import Settings
from roles.core import log
from sandbox.threads import in_thread


class Order(BaseModel, extra="forbid", str_strip_whitespace=True):
    """All that the page may choose. What it leaves out stays as `trivet web` was started."""

    description: Typed
    model: str = ""
    max_iterations: int | None = None
    pass_threshold: float | None = None

    def settings(self, given: Settings) -> Settings:
        # Role by role, since `model` also says which provider `api_base` was meant for.
        models = {f"{role}_model": self.model for role in ("architect", "engineer", "tester") if self.model}
        rules = self.model_dump(include={"max_iterations", "pass_threshold"}, exclude_none=True)
        try:
            return Settings.model_validate(given.model_dump(exclude_unset=True) | rules | models)
        except ValidationError as error:
            raise complaint(error) from None


class Runs(Logs):
    def __init__(self, settings: Settings, workspace: Path, demos: Mapping[str, Path]) -> None:
        super().__init__(runs_folder(), KINDS)
        self._settings, self._workspace, self._demos = settings, workspace, demos
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._drafts: dict[str, Drafts] = {}

    async def aclose(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def routes(self) -> list[Route]:
        return [
            *super().routes(),
            Route("/setup", self._setup),
            Route("/demos/{name}", self._start_demo, methods=["POST"]),
            Route("/runs", self._start, methods=["POST"]),
            Route("/runs/latest/{count:int}", self._list),
            Route("/runs/{id}/stop", self._stop, methods=["POST"]),
            Route("/runs/{id}/summary", self._summary),
            Route("/runs/{id}/report", self._report),
            Route("/runs/{id}/project", self._project),
        ]

    def state(self, folder: Path) -> dict[str, object]:
        record, drafts = Record(folder), self._drafts.get(folder.name)
        return _entry(record) | {
            "drafts": dict(drafts.by_agent) if drafts else {},
            "hasProject": (folder / PROJECT).is_dir(),
            "isReplay": record.started is not None and "replay" in record.started.models.values(),
        }

    async def _setup(self, _: Request) -> Response:
        notes: list[str] = []
        models = casting.cast(self._settings, notes.append)
        demos = {
            name: started.description for name, path in self._demos.items() if (started := log.first(path, Started))
        }
        return Json(
            {
                "model": ", ".join(dict.fromkeys(models.values())),
                "notes": notes,
                "rules": self._settings.model_dump(include={"max_iterations", "pass_threshold", "budget_usd"}),
                "demos": demos,
                "folder": str(self._workspace),
            }
        )

    async def _list(self, request: Request) -> Response:
        return Json([_entry(record) for record in islice(records(), request.path_params["count"])])

    async def _start(self, request: Request) -> Response:
        order = await body(request, Order)
        settings = order.settings(self._settings)
        casting.cast(settings, lambda _: None)  # a refusal belongs on the form, where the description still is
        return self._launch(Job(order.description, settings))

    async def _start_demo(self, request: Request) -> Response:
        if not (recording := self._demos.get(request.path_params["name"])):
            raise BadInput("There is no such demo. `trivet web --demo` offers them.")
        return self._launch(replay_of(recording, self._settings))

    def _launch(self, job: Job) -> Response:
        drafts = Drafts()
        run = Run(job.settings.budget(), [drafts])
        self._drafts[run.id] = drafts
        self._tasks[run.id] = asyncio.create_task(self._conduct(job, run))
        return Json({"id": run.id}, 201)

    async def _conduct(self, job: Job, run: Run) -> None:
        try:
            with suppress(*EXPECTED):  # the run's log has it, and so the page
                await carry_out(replace(job, folder=self._workspace, delivers=False), run)
        finally:
            del self._tasks[run.id], self._drafts[run.id]

    async def _stop(self, request: Request) -> Response:
        Record(self.folder(request)).stop()
        return Response(status_code=204)

    async def _summary(self, request: Request) -> Response:
        is_running = Record(self.folder(request)).is_running
        return Json(await in_thread(summary.sections, await self.events(request), is_running=is_running))

    async def _report(self, request: Request) -> Response:
        record = Record(self.folder(request))
        is_running = record.is_running
        document = await in_thread(summary.document, record.id, await self.events(request), is_running=is_running)
        return HTMLResponse(document, headers=_saved_as(f"trivet-{record.id}.html"))

    async def _project(self, request: Request) -> Response:
        record = Record(self.folder(request))
        if not (files := await in_thread(record.project)):
            raise BadInput("This run has delivered no project.")
        names = [event.spec.name for event in await self.events(request) if isinstance(event, Specified)]
        name = names[-1] if names and re.fullmatch(r"[\w-]+", names[-1], re.ASCII) else record.id
        archive = await in_thread(zipped, files, name)
        return Response(archive, media_type="application/zip", headers=_saved_as(f"{name}.zip"))


def _entry(record: Record) -> dict[str, object]:
    started = record.started
    return {
        "id": record.id,
        "status": record.status,
        "title": one_line(started.description[:1000]) if started else "",
        "at": started.at if started else None,
    }


def _saved_as(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}
