"""PID 1 of every container: runs commands and moves files for the host, one JSON line each way.

It ends, and takes the container with it, when its standard input closes. So a host that dies leaves nothing behind.
It has one thread, so that it keeps working when a command has used up the container's processes.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sandbox.guest.scratch import empty, measure, read, write

TYPE_CHECKING = False  # Importing typing would slow every start.
if TYPE_CHECKING:
    from typing import IO, Any

PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36
CHUNK = 1 << 16
libc = ctypes.CDLL(None)


class Capped:
    """The head and the tail of a stream."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.kept = bytearray()
        self.dropped = 0

    def add(self, data: bytes) -> None:
        self.kept += data
        excess = len(self.kept) - self.cap
        if excess > 0:
            del self.kept[self.cap // 2 : self.cap // 2 + excess]
            self.dropped += excess

    def encode(self) -> str:
        marker = f"\n[... {self.dropped:,} bytes left out ...]\n".encode() if self.dropped else b""
        return b64encode(self.kept[: self.cap // 2] + marker + self.kept[self.cap // 2 :]).decode()


class Command:
    def __init__(self, request: dict[str, Any]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            request["argv"],
            cwd=request["cwd"],
            env={**os.environ, **request["env"]},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            start_new_session=True,
            # Orphans stay below the command while it lives, so those that reach PID 1 belong to no running command.
            preexec_fn=lambda: libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
        )
        with suppress(OSError):  # When memory runs out, the kernel should pick the command and not the supervisor.
            Path(f"/proc/{self.process.pid}/oom_score_adj").write_text("1000")
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.stdin = self.process.stdin
        self.unsent = memoryview(b64decode(request["stdin"]))
        self.stdout, self.stderr = Capped(request["cap"]), Capped(request["cap"])
        self.outputs = {self.process.stdout: self.stdout, self.process.stderr: self.stderr}
        for stream in (self.stdin, *self.outputs):
            os.set_blocking(stream.fileno(), False)
        self.awaited = request["hold_until"].encode()
        self.hold_deadline = time.monotonic() + request["timeout"] / 3
        self.deadline = time.monotonic() + request["timeout"]
        self.timed_out = False

    def feed(self) -> None:
        try:
            self.unsent = self.unsent[os.write(self.stdin.fileno(), self.unsent[:CHUNK]) :]
        except BrokenPipeError:
            self.unsent = memoryview(b"")

    def collect(self, stream: IO[bytes]) -> bool:
        """Take what `stream` has, and say whether there was anything."""
        data = stream.read(CHUNK)
        if data:
            self.outputs[stream].add(data)
        elif data is not None:
            del self.outputs[stream]
            stream.close()
        return bool(data)

    def check_clock(self) -> None:
        now = time.monotonic()
        sent = not self.stdin.closed and not self.unsent
        if sent and (now > self.hold_deadline or re.match(self.awaited, self.stdout.kept)):
            self.stdin.close()
        if now > self.deadline:
            self.timed_out = True
            self.process.kill()

    def finish(self) -> None:
        for stream in list(self.outputs):
            for _ in range(32):  # More than a pipe holds. Bounded, since another command may have opened this one.
                if not self.collect(stream):
                    break
            stream.close()
        self.stdin.close()

    def report(self) -> dict[str, Any]:
        code = self.process.returncode or 0
        status = 124 if self.timed_out else code if code >= 0 else 128 - code
        return {
            "status": status,
            "stdout": self.stdout.encode(),
            "stderr": self.stderr.encode(),
            "timed_out": self.timed_out,
        }


class Supervisor:
    def __init__(self) -> None:
        self.commands: dict[int, Command] = {}

    def serve(self, lifetime: float) -> None:
        wakeups, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Nothing inside can send PID 1 a signal that it does not handle.
        end = time.monotonic() + lifetime
        pending = bytearray()
        while time.monotonic() < end:
            outputs = {stream: command for command in self.commands.values() for stream in command.outputs}
            inputs = {command.stdin: command for command in self.commands.values() if command.unsent}
            sources: list[Any] = [0, wakeups, *outputs]
            readable, writable, _ = select.select(sources, list(inputs), [], 0.05 if self.commands else 1)
            for stream in writable:
                inputs[stream].feed()
            for stream in outputs.keys() & readable:
                outputs[stream].collect(stream)
            if wakeups in readable:
                os.read(wakeups, CHUNK)
            if 0 in readable:
                data = os.read(0, CHUNK)
                if not data:
                    return
                pending += data
                if b"\n" in data:
                    *lines, pending = pending.split(b"\n")
                    for line in lines:
                        self.handle(json.loads(line))
            for command in self.commands.values():
                command.check_clock()
            self.settle()
        sys.exit(f"it reached its lifetime of {lifetime:g} s")

    def handle(self, request: dict[str, Any]) -> None:
        operation: Callable[[dict[str, Any]], dict[str, Any] | None] = getattr(self, "do_" + request["op"])
        try:
            answer = operation(request)
        except (OSError, RecursionError) as error:
            answer = {"error": str(error)}
        if answer is not None:
            reply(request["id"], answer)

    def settle(self) -> None:
        """Answer for the commands that have ended, once all that they started is dead."""
        for number, command in list(self.commands.items()):
            if command.process.poll() is not None:
                del self.commands[number]
                kill_all_but(
                    {other.process.pid for other in self.commands.values() if other.process.returncode is None}
                )
                command.finish()
                reply(number, command.report())

    def stop(self, commands: list[Command]) -> dict[str, Any]:
        for command in commands:
            command.process.kill()
            command.process.wait()
        self.settle()
        return {}

    def do_exec(self, request: dict[str, Any]) -> dict[str, Any] | None:
        try:
            self.commands[request["id"]] = Command(request)
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError)
            reason = f"{request['argv'][0]}: {'command not found' if missing else error}\n"
            stderr = b64encode(reason.encode(errors="replace")).decode()
            return {"status": 127 if missing else 126, "stdout": "", "stderr": stderr, "timed_out": False}
        return None

    def do_peek(self, request: dict[str, Any]) -> dict[str, Any]:
        command = self.commands.get(request["command"])
        return command.report() if command else {}

    def do_kill(self, request: dict[str, Any]) -> dict[str, Any]:
        return self.stop([command for number, command in self.commands.items() if number == request["command"]])

    def do_write(self, request: dict[str, Any]) -> dict[str, Any]:
        write(request["root"], request["files"])
        return {}

    def do_list(self, request: dict[str, Any]) -> dict[str, Any]:
        return {"sizes": measure(request["root"])}

    def do_read(self, request: dict[str, Any]) -> dict[str, Any]:
        return {"files": read(request["root"], request["sizes"])}

    def do_reset(self, request: dict[str, Any]) -> dict[str, Any]:
        self.stop(list(self.commands.values()))
        empty(request["folders"])
        return {}


def reply(number: int, answer: dict[str, Any]) -> None:
    print(json.dumps({"id": number, **answer}), flush=True)


def kill_all_but(leaders: set[int]) -> None:
    """Kill every process that is not below one of `leaders`."""
    if not leaders:
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
    killed: set[int] = set()
    # The dead are reaped only afterwards. Until then they count against the cap, so a fork bomb cannot outrun this.
    while True:
        fresh = set(strays(leaders)) - killed
        if not fresh:
            break
        for pid in fresh:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        killed |= fresh
    while killed:
        for pid in killed:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
        killed &= set(strays(leaders))


def strays(leaders: set[int]) -> list[int]:
    """Parents come before their children."""
    children: dict[int, list[int]] = {}
    for process in Path("/proc").iterdir():
        if process.name.isdigit():
            with suppress(OSError, IndexError):
                parent = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
                children.setdefault(parent, []).append(int(process.name))
    found = [pid for pid in children.get(1, ()) if pid not in leaders]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found


def main(lifetime: str) -> None:
    # Commands run as the same user. This keeps them out of the supervisor's memory and pipes.
    libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    Supervisor().serve(float(lifetime))
