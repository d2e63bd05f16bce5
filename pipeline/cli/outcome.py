"""How every command ends: its exit status, and errors without tracebacks."""

import asyncio
import json
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import typer

from pipeline.channels.text import printable
from pipeline.errors import BAD_INPUT, EXPECTED

T = TypeVar("T")

PASS, FAIL, BAD, TROUBLE, PAUSED, INTERRUPTED = 0, 1, 2, 3, 4, 130


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run to the end. Ctrl-C and SIGTERM cancel the work, let it clean up, and raise KeyboardInterrupt."""

    async def guarded() -> T:
        task = asyncio.ensure_future(work)
        with suppress(NotImplementedError):  # Windows has no such signal
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def explain(error: BaseException) -> str:
    return "Interrupted." if isinstance(error, KeyboardInterrupt) else str(error)


def status_of(error: BaseException) -> int:
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else BAD if isinstance(error, BAD_INPUT) else TROUBLE


@contextmanager
def expected_errors(as_json: bool, run_id: str | None = None) -> Iterator[None]:
    try:
        yield
    except (*EXPECTED, KeyboardInterrupt) as error:
        typer.echo(printable(f"trivet: {explain(error)}"), err=True)
        if run_id:
            typer.echo(f"Nothing is lost. To go on: trivet resume {run_id}", err=True)
        if as_json:
            result = {"verdict": "error", "score": 0.0, "run_id": run_id, "output_dir": None}
            typer.echo(json.dumps(result | {"reasons": [explain(error)]}))
        raise typer.Exit(status_of(error)) from None
