"""Run a built image as `docker run` would: its entry point, user, folder and environment.

The supervisor starts the entry point, so the usual confinement holds and nothing outlives the host's process.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sandbox.container import SHARED, USER, Command, Container, Limits, Result, Setting, created
from sandbox.engine import Engine
from sandbox.images import Image, inspect
from sandbox.threads import in_thread


@dataclass(frozen=True)
class Service:
    process: Command
    """The image's entry point: `peek` gives its logs so far, and `wait` its end."""
    box: Container
    """Where to `exec` a probe."""


async def run_image(
    engine: Engine, image: Image, args: Sequence[str], *, stdin: bytes = b"", timeout: float, hold_until: str = ""
) -> Result:
    """Like `docker run --rm -i IMAGE ARGS`, in a container of its own. `hold_until` is as in `Container.spawn`."""
    async with _container(engine, image, args) as (box, argv):
        return await box.spawn(argv, stdin=stdin, timeout=timeout, hold_until=hold_until).wait()


@asynccontextmanager
async def serve(engine: Engine, image: Image) -> AsyncIterator[Service]:
    """Keep an image's default command running for the length of the block."""
    async with _container(engine, image, ()) as (box, argv):
        yield Service(box.spawn(argv, timeout=Limits.lifetime), box)


@asynccontextmanager
async def _container(engine: Engine, image: Image, args: Sequence[str]) -> AsyncIterator[tuple[Container, list[str]]]:
    config = (await inspect(engine, image.ref))["Config"]
    user = config.get("User") or "root"
    cwd = config.get("WorkingDir") or "/"
    owner = None
    if cwd not in ("/", "/tmp"):
        # The root filesystem is read-only here. A data folder that the image gives its user gets a capped stand-in.
        async with created(engine, image.ref, {}, command=["python"]) as unstarted:
            owner = await in_thread(engine.client.owner_if_empty, unstarted, cwd)
    setting = Setting(
        user=USER if user.partition(":")[0] in ("root", "0") else user,
        cwd=cwd,
        scratch={"/tmp": SHARED, **({cwd: f"mode=755,uid={owner}"} if owner else {})},
        env={"PYTHONUNBUFFERED": "1"},  # Or a program that has to be killed would take its last words with it.
    )
    async with Container.start_with(engine, image.ref, setting) as box:
        yield box, [*(config.get("Entrypoint") or ()), *(args or config.get("Cmd") or ())]
