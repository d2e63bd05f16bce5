"""The images that code runs in. All but the result of `build` stay cached, under tags named for their content."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sandbox import guest, homemade
from sandbox.cache import cache_folder
from sandbox.container import Container, Limits, Setting, created
from sandbox.engine import OWNER, Engine, digest, uninterrupted
from sandbox.errors import BuildFailed, SandboxError
from sandbox.ledger import Made
from sandbox.threads import in_thread
from sandbox.workspace import Files, Workspace

DEFAULT_BASE = "python:3.12-slim"

_WHEELS = "opt/trivet/wheels"
_INSTALL_TIME = 900
_SETUP_FILES = ("requirements.txt", ".dockerignore")
# The first instruction that copies anything but the requirements. All before it is the same for any code.
_FIRST_CODE = re.compile(rb"^[ \t]*(?:ADD|COPY)[ \t]+(?![ \t]|requirements\.txt[ \t]+\S+\s*$)", re.I | re.M)


@dataclass(frozen=True)
class Image:
    ref: str
    python: str
    python_version: str
    machine: str
    libc: str
    libc_version: str
    homemade: bool


async def base_image(engine: Engine, name: str | None, notify: Callable[[str], None]) -> Image:
    """The image called `name`. For None, the default one, or failing that one made from this machine's Python."""
    wanted = name or DEFAULT_BASE
    if await engine.has_image(wanted):
        return await _describe(engine, wanted)
    # Where there is no network a pull can hang for long, so a machine that has needed its own base keeps to it.
    if name or not await engine.has_image(_homemade_tag()):
        notify(f"Pulling {wanted}.")
        try:
            await in_thread(engine.client.pull, wanted)
        except SandboxError as error:
            if name:
                raise SandboxError(f"{error}\nCheck the name, or load the image with `docker load`.") from error
            notify(f"{wanted} could not be pulled. Making a base image from this machine's Python.")
        else:
            return await _describe(engine, wanted)
    image = await homemade_base(engine)
    notify(
        f"Using {image.ref}, a base image made from this machine's Python {image.python_version}. "
        f"For the usual one, run `docker pull {DEFAULT_BASE}`."
    )
    return image


async def homemade_base(engine: Engine) -> Image:
    async def make(tag: str) -> None:
        rough = f"trivet-rough:{secrets.token_hex(8)}"
        changes = [f"ENV {name}={value}" for name, value in homemade.ENVIRONMENT.items()]
        changes += ['CMD ["python3"]', f"LABEL {OWNER}={engine.id}"]
        async with _removing(engine, rough):
            filesystem = await in_thread(homemade.root_filesystem)
            await uninterrupted(in_thread(engine.client.load, filesystem, rough, changes))
            await _derive(engine, rough, tag, {}, "finish_base", homemade.PIP_FOLDER)

    try:
        return await _describe(engine, await _cached(engine, _homemade_tag(), None, make, is_named=True))
    except (SandboxError, BuildFailed) as error:
        raise SandboxError(
            f"No base image could be made from this machine's Python. {error}\n"
            f"Run `docker pull {DEFAULT_BASE}`, or bring it with `docker load`, or name another with --base-image."
        ) from error


async def with_wheels(engine: Engine, base: Image, wheels: Sequence[Path]) -> Image:
    """`base`, on which `pip install` finds `wheels` and asks no index."""
    if not wheels:
        return base
    files = await in_thread(_read, wheels)

    async def make(tag: str) -> None:
        environment = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"/{_WHEELS}", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        async with created(engine, base.ref, {}, command=["python3"], environment=environment) as container_id:
            await in_thread(engine.client.upload, container_id, files)
            await _commit(engine, container_id, tag, {})

    tag = await _tag(engine, "wheels", base, files)
    return replace(base, ref=await _cached(engine, tag, base, make, is_named=base.homemade))


async def with_packages(engine: Engine, base: Image, wheels: Sequence[Path]) -> Image:
    """`base` with exactly `wheels` installed. Raises `BuildFailed` if one of them does not install."""
    if not wheels:
        return base
    files = await in_thread(_read, wheels)
    tag = await _tag(engine, "packages", base, {**files, "": guest.source("install")})
    await _cached(engine, tag, base, lambda tag: _derive(engine, base.ref, tag, files, "install", f"/{_WHEELS}"))
    return replace(base, ref=tag)


async def prebuild(engine: Engine, files: Files, base: Image) -> None:
    """Build and keep the part of the Dockerfile that comes before the code, so that `build` starts from there."""
    setup, label, _ = _sections(engine, files)
    context = {name: files[name] for name in _SETUP_FILES if name in files}
    shared = await _tag(engine, "setup", base, {**context, "Dockerfile": setup})
    await _cached(engine, shared, base, lambda tag: _build(engine, {**context, "Dockerfile": setup}, base, tag))
    async with engine.exclusive(own := f"trivet-build:{digest(shared, label)}"):
        if not await engine.has_image(own):
            await _build(engine, {**context, "Dockerfile": setup + label}, base, own)


@asynccontextmanager
async def build(engine: Engine, files: Files, base: Image) -> AsyncIterator[Image]:
    """The image of the Dockerfile in `files`, built on `base` with no network, for the length of the block."""
    await prebuild(engine, files, base)
    tag = f"trivet-build:{secrets.token_hex(8)}"
    async with _removing(engine, tag):
        await _build(engine, {**files, "Dockerfile": b"".join(_sections(engine, files))}, base, tag)
        yield replace(base, ref=tag)


async def inspect(engine: Engine, ref: str) -> dict[str, Any]:
    if (found := await in_thread(engine.client.inspect, ref)) is None:
        raise SandboxError(f"The image {ref} has gone from the engine at {engine.client.endpoint}. Try again.")
    return found


async def _describe(engine: Engine, ref: str) -> Image:
    script = guest.source("facts")
    store = Workspace(cache_folder() / "facts-v1")
    async with engine.exclusive(ref):
        engine.ledger.use(ref)  # The user may have named one of ours.
    key = digest((await inspect(engine, ref))["Id"], script)
    if not store.exists(key):
        try:
            async with Container.start_with(engine, ref, Setting()) as box:
                result = await box.exec(["python", "-"], stdin=script)
            if result.status:
                raise SandboxError(result.stderr.strip())
        except SandboxError as error:
            raise SandboxError(
                f"{ref} cannot be a base image: `python` must start Python 3.9 or later, with pip. "
                f"Choose one such as {DEFAULT_BASE}.\n{error}"
            ) from error
        store.write(key, result.stdout.encode())
    return Image(ref, **json.loads(store.read(key)), homemade=ref.startswith("trivet-base:"))


async def _cached(
    engine: Engine, tag: str, base: Image | None, make: Callable[[str], Awaitable[None]], *, is_named: bool = False
) -> str:
    async with engine.exclusive(tag):
        if not await engine.has_image(tag):
            await make(tag)
            made = await inspect(engine, tag)
            under = await inspect(engine, base.ref) if base else {}
            engine.ledger.add(Made(tag, made["Id"], under.get("Id"), made["Size"] - under.get("Size", 0), is_named))
        engine.ledger.use(tag)
    return tag


async def _derive(engine: Engine, ref: str, tag: str, files: Files, script: str, folder: str) -> None:
    """Save as `tag` what a guest script makes of `ref` and `files`. Only these scripts run as root."""
    setting = Setting(user="0:0", cwd="/", scratch={}, env={}, read_only=False)
    config = (await inspect(engine, ref))["Config"]
    async with Container.start_with(engine, ref, setting, Limits(memory=4 * 2**30)) as box:
        await in_thread(engine.client.upload, box.id, files)
        result = await box.exec(["python", "-c", guest.source(script).decode(), folder], timeout=_INSTALL_TIME)
        if result.status:
            log = (result.stdout + result.stderr).strip()
            reason = log.splitlines()[-1] if log and not result.timed_out else f"exit status {result.status}"
            raise BuildFailed(f"The installation failed: {reason}", log)
        # Left alone, the image would start the supervisor.
        await _commit(engine, box.id, tag, {"Entrypoint": config.get("Entrypoint") or [], "Cmd": ["python3"]})


async def _commit(engine: Engine, container_id: str, tag: str, config: dict[str, Any]) -> None:
    """A cached image has no owner, or it would be removed along with the run that made it."""
    await in_thread(engine.client.commit, container_id, tag, {**config, "Labels": {OWNER: ""}})


async def _build(engine: Engine, files: Files, base: Image, tag: str) -> None:
    # No two builds share a layer of code, so removing one image never pulls a layer from under another build.
    salts = dict.fromkeys(files.keys() - _SETUP_FILES, tag)
    work = asyncio.ensure_future(in_thread(engine.client.build, files, tag, {"BASE_IMAGE": base.ref}, salts))

    async def stop() -> None:
        while not work.done():
            engine.client.abort(tag)
            await asyncio.wait([work], timeout=0.05)
        await asyncio.gather(work, return_exceptions=True)

    try:
        await asyncio.wait([work])
    finally:
        await uninterrupted(stop())
    work.result()


@asynccontextmanager
async def _removing(engine: Engine, tag: str) -> AsyncIterator[None]:
    try:
        yield
    finally:
        with suppress(SandboxError):  # It must not hide why the block ended. The sweep tries again.
            await uninterrupted(in_thread(engine.client.remove_image, tag))


async def _tag(engine: Engine, kind: str, base: Image, files: Files) -> str:
    parts: list[str | bytes] = [part for item in sorted(files.items()) for part in item]
    return f"trivet-{kind}:{await in_thread(digest, 'v1', (await inspect(engine, base.ref))['Id'], *parts)}"


def _homemade_tag() -> str:
    return f"trivet-base:{digest(*homemade.identity(), guest.source('finish_base'))}"


def _read(wheels: Sequence[Path]) -> Files:
    return {f"{_WHEELS}/{wheel.name}": wheel.read_bytes() for wheel in wheels}


def _sections(engine: Engine, files: Files) -> tuple[bytes, bytes, bytes]:
    """The Dockerfile before and after the code comes in, and between them what `docker build --label` would append.

    From there on every layer carries the label, so that even a build cut short by a crash can be found and removed.
    """
    if "Dockerfile" not in files:
        raise BuildFailed("There is no Dockerfile.")
    text = files["Dockerfile"]
    cut = found.start() if (found := _FIRST_CODE.search(text)) else len(text)
    return text[:cut], f"\nLABEL {OWNER}={engine.id}\n".encode(), text[cut:]
