"""Requests to a container's supervisor, and its answers."""

import asyncio
import itertools
import json
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from sandbox.errors import SandboxError
from sandbox.workspace import MAX_BYTES

if TYPE_CHECKING:
    from sandbox.client import Attachment

Answer = dict[str, Any]

_STDOUT = 1
_MAX_LINE = 2 * MAX_BYTES


class Channel:
    """Requests arrive in the order they were sent. A thread for each direction keeps the event loop from blocking."""

    def __init__(self, attachment: "Attachment", endpoint: str, greeting: bytes) -> None:
        self._attachment = attachment
        self._endpoint = endpoint
        self._loop = asyncio.get_running_loop()
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Answer | None]] = {}
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._outbox.put(greeting)
        self._death = ""
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not self._death

    def send(self, op: str, **arguments: Any) -> tuple[int, "asyncio.Future[Answer | None]"]:
        """The request's number and its future answer, which is None if the container dies first."""
        number, future = next(self._numbers), self._loop.create_future()
        if self._death:
            future.set_result(None)
        else:
            self._outbox.put(json.dumps({"id": number, "op": op, **arguments}).encode() + b"\n")
            self._waiting[number] = future
        return number, future

    async def receive(self, future: "asyncio.Future[Answer | None]", patience: float) -> Answer:
        await asyncio.wait([future], timeout=patience)
        if not future.done():
            self.close("it stopped answering")
        if (answer := future.result()) is None:
            raise SandboxError(
                f"A container on the engine at {self._endpoint} is gone: {self._death}. "
                "Check that the engine is running and has memory to spare, then try again."
            )
        return answer

    def close(self, reason: str) -> None:
        if not self._death:
            self._death = reason
            self._outbox.put(b"")
            self._attachment.close()
            while self._waiting:
                self._waiting.popitem()[1].set_result(None)

    def _write(self) -> None:
        with suppress(OSError):  # The reader notices too, and knows more about the cause.
            while message := self._outbox.get():
                self._attachment.send(message)

    def _read(self) -> None:
        pending, complaint = bytearray(), b""
        with suppress(RuntimeError):  # The event loop may have closed.
            with suppress(ValueError):
                for descriptor, data in self._attachment.frames():
                    if descriptor != _STDOUT:
                        complaint = (complaint + data)[-500:]
                        continue
                    pending += data
                    if b"\n" in data:
                        *lines, pending = pending.split(b"\n")
                        for line in lines:
                            self._loop.call_soon_threadsafe(self._deliver, json.loads(line))
                    if len(pending) > _MAX_LINE:
                        break
            reason = complaint.decode(errors="replace").strip() or "it was stopped from outside"
            self._loop.call_soon_threadsafe(self.close, reason)

    def _deliver(self, answer: Answer) -> None:
        if future := self._waiting.pop(answer["id"], None):
            future.set_result(answer)
