"""A warm, confined container that runs commands and exchanges files with the host."""

import json
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from sandbox import guest
from sandbox.archive import is_plain, require_plain
from sandbox.channel import Answer, Channel
from sandbox.engine import OWNER, Engine, uninterrupted
from sandbox.errors import SandboxError
from sandbox.threads import in_thread
from sandbox.workspace import MAX_BYTES, MAX_FILES, Files, WorkspaceError, is_clutter

if TYPE_CHECKING:
    from sandbox.images import Image

USER = "10001:10001"
SHARED = "mode=1777"
CAP = 64_000

_GRACE = 120
"""Seconds that the supervisor may take, beyond a command's own time, before it counts as dead."""

# The supervisor's modules come as the first line of input, so it needs nothing of an image but its Python.
_LOADER = """import json, sys
for name, text in json.loads(open(0, 'rb', 0, closefd=False).readline()).items():
    module = sys.modules[name] = type(sys)(name)
    exec(text, vars(module))
module.main(sys.argv[1])"""


@dataclass(frozen=True)
class Result:
    """`status` is as a shell gives it: 124 after a timeout, 127 for a missing program, 128 + n after signal n."""

    status: int
    stdout: str
    stderr: str
    timed_out: bool


@dataclass(frozen=True)
class Limits:
    memory: int = 2 * 2**30
    disk: int = 512 * 2**20
    """Bytes in each scratch folder. They count as memory too."""
    pids: int = 256
    cpus: float = 4
    lifetime: float = 12 * 3600


@dataclass(frozen=True)
class Setting:
    """Who runs the commands, and where. The default is what generated code gets."""

    user: str = USER
    cwd: str = "/work"
    scratch: Mapping[str, str] = field(default_factory=lambda: {"/work": SHARED, "/tmp": SHARED})
    """Folders held in memory, with the mount options that say who may write there."""
    # No bytecode: Python takes a file for unchanged if it was rewritten within a second, at the same size.
    env: Mapping[str, str] = field(
        default_factory=lambda: {
            "HOME": "/tmp",
            "USER": "trivet",
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
    )
    read_only: bool = True


class Command:
    """A command that has been started. `ended` is a future, done once `wait` would not block."""

    def __init__(self, channel: Channel, timeout: float, **request: Any) -> None:
        self._channel = channel
        self._patience = timeout + _GRACE
        self._number, self.ended = channel.send("exec", timeout=timeout, **request)

    async def wait(self) -> Result:
        return _result(await self._channel.receive(self.ended, self._patience))

    async def peek(self) -> Result:
        """The output so far."""
        answer = await self._channel.receive(self._channel.send("peek", command=self._number)[1], _GRACE)
        return _result(answer) if "status" in answer else await self.wait()

    def kill(self) -> None:
        """Takes effect before any later request."""
        if not self.ended.done():
            self._channel.send("kill", command=self._number)


class Container:
    def __init__(self, container_id: str, channel: Channel, setting: Setting) -> None:
        self.id = container_id
        self._channel = channel
        self._setting = setting

    @property
    def is_alive(self) -> bool:
        return self._channel.is_open

    @classmethod
    def start(cls, engine: Engine, image: "Image", limits: Limits | None = None) -> AbstractAsyncContextManager[Self]:
        return cls.start_with(engine, image.ref, Setting(), limits)

    @classmethod
    @asynccontextmanager
    async def start_with(
        cls, engine: Engine, ref: str, setting: Setting, limits: Limits | None = None
    ) -> AsyncIterator[Self]:
        limits = limits or Limits()
        async with created(
            engine,
            ref,
            _confinement(setting, limits),
            entrypoint=["python", "-I", "-S", "-B", "-X", "utf8", "-c", _LOADER],
            command=[str(limits.lifetime)],
            user=setting.user,
            working_dir="/",
            environment=dict(setting.env),
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
        ) as container_id:
            attachment = await in_thread(engine.client.start, container_id)
            modules = {f"sandbox.guest.{name}": guest.source(name).decode() for name in ("scratch", "supervisor")}
            channel = Channel(attachment, engine.client.endpoint, greeting=json.dumps(modules).encode() + b"\n")
            try:
                yield cls(container_id, channel, setting)
            finally:
                channel.close("it has been closed")

    def spawn(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        timeout: float = 60,
        env: Mapping[str, str] = {},
        cap: int = CAP,
        hold_until: str = "",
    ) -> Command:
        """Start a command. Its input stays open until stdout matches `hold_until`, for at most a third of `timeout`."""
        if not argv:
            raise ValueError("There is no command to run.")
        request = {"argv": list(argv), "cwd": self._setting.cwd, "env": dict(env), "cap": cap, "hold_until": hold_until}
        return Command(self._channel, timeout, stdin=b64encode(stdin).decode(), **request)

    async def exec(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        timeout: float = 60,
        env: Mapping[str, str] = {},
        cap: int = CAP,
    ) -> Result:
        """Run a command. All that it started dies when it ends, times out or is cancelled."""
        command = self.spawn(argv, stdin=stdin, timeout=timeout, env=env, cap=cap)
        try:
            return await command.wait()
        finally:
            command.kill()

    async def write(self, files: Files, root: str = "/work") -> None:
        """Add `files` below `root`, in place of whatever is in their way."""
        require_plain(files)
        await self._ask("write", root=root, files={path: b64encode(data).decode() for path, data in files.items()})

    async def read(self, root: str = "/work") -> dict[str, bytes]:
        """The regular files below `root`, without clutter. Raises `WorkspaceError` past a workspace's limits."""
        listed = (await self._ask("list", root=root))["sizes"]
        sizes = {path: size for path, size in listed.items() if is_plain(path) and not is_clutter(path)}
        if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
            raise WorkspaceError(f"{root} is past the limit of {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB.")
        files = (await self._ask("read", root=root, sizes=sizes))["files"]
        return {path: b64decode(files[path]) for path in sorted(sizes.keys() & files.keys())}

    async def reset(self) -> None:
        """Kill every command, and empty every place that one could have written to."""
        await self._ask("reset", folders=list(self._setting.scratch))

    async def _ask(self, op: str, **arguments: Any) -> Answer:
        answer = await self._channel.receive(self._channel.send(op, **arguments)[1], _GRACE)
        if "error" in answer:
            raise WorkspaceError(f"Could not {op} files in the sandbox: {answer['error']}")
        return answer


@asynccontextmanager
async def created(engine: Engine, ref: str, host: Mapping[str, Any], **settings: Any) -> AsyncIterator[str]:
    """The id of a container that has not started yet, and is removed on exit however early that comes."""
    made: list[str] = []

    def create() -> None:
        made.append(engine.client.create(ref, host, labels={OWNER: engine.id}, **settings))

    try:
        await uninterrupted(in_thread(create))
        yield made[0]
    finally:
        for container_id in made:
            with suppress(SandboxError):  # It must not hide why the block ended. The sweep tries again.
                await uninterrupted(in_thread(engine.client.remove, container_id))


def _confinement(setting: Setting, limits: Limits) -> dict[str, Any]:
    return {
        "network_mode": "none",
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "read_only": setting.read_only,
        "tmpfs": {
            path: f"rw,exec,nosuid,nodev,size={limits.disk},{access}" for path, access in setting.scratch.items()
        },
        "mem_limit": limits.memory,
        "memswap_limit": limits.memory,
        "pids_limit": limits.pids,
        "cpu_period": 100_000,
        "cpu_quota": int(limits.cpus * 100_000),
        "ulimits": [{"name": "core", "soft": 0, "hard": 0}],
        "log_config": {"type": "none"},
        "init": False,
        "auto_remove": True,
    }


def _result(answer: Answer) -> Result:
    stdout, stderr = (b64decode(answer[stream]).decode(errors="replace") for stream in ("stdout", "stderr"))
    return Result(answer["status"], stdout, stderr, answer["timed_out"])
