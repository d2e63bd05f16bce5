"""Carries out tool calls: their progress, errors and cancellation."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

from pipeline.errors import EXPECTED

T = TypeVar("T", bound=BaseModel)
Tell = Callable[[str], None]

PULSE = 10.0  # seconds of silence after which the last line is repeated: clients give up on a silent call


class Calls:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    async def answer(self, context: Context[Any, Any], work: Callable[[Tell], Coroutine[Any, Any, T]]) -> T:
        """`work` is given a function that tells the client of its progress, from any thread."""
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | None]()

        def tell(line: str | None) -> None:
            loop.call_soon_threadsafe(lines.put_nowait, line)

        # In a task of its own: the SDK cancels every await in this one, which would also cut the clean-up short.
        task = asyncio.create_task(work(tell))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: tell(None))
        try:
            await _relay(lines, context)
        finally:
            _cancel_once(task)
        if task.cancelled():
            raise ToolError("It was stopped.")
        try:
            return _encodable(task.result())
        except EXPECTED as error:
            raise ToolError(_scalars(str(error))) from None

    async def close(self) -> None:
        """Returns once every call has cleaned up."""
        for task in self._running:
            _cancel_once(task)
        await asyncio.gather(*self._running, return_exceptions=True)


def _cancel_once(task: asyncio.Task[Any]) -> None:
    if not task.cancelling():
        task.cancel()


async def _relay(lines: asyncio.Queue[str | None], context: Context[Any, Any]) -> None:
    line: str | None = "Started"
    for number in count(1):
        if line is None:
            return
        await context.report_progress(number, message=_scalars(line))
        with suppress(TimeoutError):
            async with asyncio.timeout(PULSE):
                line = await lines.get()


def _encodable(result: T) -> T:
    return result.model_validate_json(_scalars(json.dumps(result.model_dump(), ensure_ascii=False)))


def _scalars(text: str) -> str:
    """Without the lone surrogates that a file's name or a model can bring, on which the transport would die."""
    return text.encode(errors="replace").decode()
