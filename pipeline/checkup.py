"""The checks that come before a run, each on its own, so that one failure does not hide the next."""

import os
from collections.abc import Awaitable, Callable

from pipeline import casting, extras
from pipeline.channels.telegram import config as telegram
from pipeline.delivery import check_target
from pipeline.errors import EXPECTED
from pipeline.runs import runs_folder
from pipeline.settings import Settings, config_path
from roles.core.concurrency import together
from roles.models import embedded
from sandbox.engine import Engine
from sandbox.images import base_image
from validation.imports import Resolver


async def checkup(settings: Settings) -> dict[str, str | Exception]:
    checks = {
        "Docker": _engine,
        "Model": check_model,
        "Package index": _index,
        "Web search": _search,
        "Telegram": _telegram,
        "Folders": _folders,
    }

    async def finding(check: Callable[[Settings], Awaitable[str]]) -> str | Exception:
        try:
            return await check(settings)
        except EXPECTED as error:
            return error

    return dict(zip(checks, await together(*map(finding, checks.values())), strict=True))


async def _engine(settings: Settings) -> str:
    async with Engine.connect() as engine:
        base = await base_image(engine, settings.base_image, lambda _: None)
    origin = ", made on this machine" if base.homemade else ""
    return f"{engine.description}\nBase image {base.ref}{origin}: Python {base.python_version} on {base.machine}"


async def check_model(settings: Settings) -> str:
    notes: list[str] = []
    cast = casting.cast(settings, notes.append)
    remote = {role: name for role, name in cast.items() if not embedded.is_embedded(name)}
    if remote != cast:
        embedded.engine_version()  # the weights are left for the first run to download
    await casting.open_models(remote, settings, notes.append)
    return "\n".join((", ".join(dict.fromkeys(cast.values())) + " (not called)", *notes))


async def _index(settings: Settings) -> str:
    await Resolver().ping()
    return "It answers."


async def _search(settings: Settings) -> str:
    if not settings.search:
        return "Switched off."
    return "TAVILY_API_KEY is set." if os.environ.get("TAVILY_API_KEY") else "Optional: set TAVILY_API_KEY to use it."


async def _telegram(settings: Settings) -> str:
    try:
        users = telegram.load().users
    except telegram.NotConfigured:
        return f"Optional: set token and users in {telegram.path()} to use it."
    extras.require("telegram", "aiogram")
    return f"Open to {', '.join(map(str, sorted(users)))} (not called)"


async def _folders(settings: Settings) -> str:
    check_target(settings.output_dir)
    return f"The output folder can be used.\nRuns: {runs_folder()}\nConfig: {config_path()}"
