"""Work done side by side."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar, overload

A = TypeVar("A")
B = TypeVar("B")


@overload
async def together(first: Coroutine[Any, Any, A], second: Coroutine[Any, Any, B], /) -> tuple[A, B]: ...
@overload
async def together(*branches: Coroutine[Any, Any, A]) -> tuple[A, ...]: ...
async def together(*branches: Coroutine[Any, Any, Any]) -> tuple[Any, ...]:
    """The results in order. The first failure cancels the other branches, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(branch) for branch in branches]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
    return tuple(task.result() for task in tasks)
