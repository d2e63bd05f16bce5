"""A teammate's life, whatever it is that a turn does."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from roles.core.budget import OutOfBudget
from roles.team.board import Board, Task


class Reader(Protocol):
    """How a teammate attends to its mail between tasks. During one, that is the turn's business."""

    def is_dismissed(self) -> bool:
        """Whether it has been asked to shut down."""

    async def read(self) -> bool:
        """Deals with unread mail. False, at once, if there is none."""


async def serve(name: str, board: Board, turn: Callable[[Task], Awaitable[object]], mail: Reader | None = None) -> None:
    """Takes free tasks until none can come. It stays while another is at work, whose task may yet be released.

    A task is completed when `turn` returns, unless `turn` has ended it. If `turn` raises, the task is released.
    """
    died = False
    board.join(name)
    try:
        await asyncio.sleep(0)  # those who start together all join before any of them decides to leave
        while not (mail and mail.is_dismissed()):
            if task := board.claim(name):
                await turn(task)
                board.complete(task)
            elif mail and await mail.read():
                continue
            elif board.is_moving():
                await board.store.changed()
            else:
                break
    except Exception as error:
        died = not isinstance(error, OutOfBudget)  # which, like being cancelled, is no fault of the task
        raise
    finally:
        board.release(name, died=died)
