"""What the assistant needs to work in a user's folder, whether in a chat or on a schedule."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from pipeline import casting, outfit
from pipeline.settings import Settings
from roles.assistant import NAME
from roles.core.concurrency import together
from roles.core.log import Log
from roles.core.model import Model
from roles.kit import Kit
from roles.workshop import Desk, Workshop
from sandbox.engine import Engine
from sandbox.images import base_image


@asynccontextmanager
async def workplace(kit: Kit, settings: Settings, log: Log) -> AsyncIterator[tuple[Desk, Model]]:
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(Engine.connect())
        cast = {NAME: casting.cast(settings, log.note)["engineer"]}
        base, models = await together(
            base_image(engine, settings.base_image, log.note), casting.open_models(cast, settings, log.note)
        )
        workshop = Workshop(kit.scratch, engine, base, outfit.resolver(settings, log.note), {}, stack)
        yield Desk(workshop, kit.project), models[NAME]
