"""Long-term memory. Only what the user has confirmed ever reaches a prompt."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from roles.capabilities.memory.commands import USAGE, perform
from roles.capabilities.memory.store import MAX_LENGTH, Store, StoreError, one_entry
from roles.core.capability import Capability, Command
from roles.core.tool import Effect, Tool, ToolError
from roles.prompts import prompt

__all__ = ["Lessons", "Recall", "Remembering", "Store", "StoreError"]

MAX_LESSONS = 3  # from one run


class Remember(BaseModel):
    """Keep a lasting fact or preference for later sessions. This asks the user to confirm it. Never a secret."""

    text: str = Field(description=f"one sentence, at most {MAX_LENGTH} characters")
    about: Literal["user", "project"]


class Propose(BaseModel):
    """After a repair, and in the same reply as `finish`: offer the user a lesson that would prevent the mistake
    in other projects. Most repairs have none."""

    text: str = Field(description=f"one sentence, at most {MAX_LENGTH} characters")


class Recall(Capability):
    """Puts the entries about the user and the project into the prompt, as they stand when the session opens."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder

    def instructions(self) -> str:
        try:
            entries = self._store.recall(self._folder)
        except StoreError as error:
            self.agent.log.note(f"Going on without memory. {error}")
            return ""
        room = self.agent.model.window // 3  # bytes: about a twelfth of the window
        fitting = sum(total <= room for total in accumulate(len(each.text.encode()) for each in reversed(entries)))
        if left_out := len(entries) - fitting:
            self.agent.log.note(f"The {left_out} oldest memories do not fit this model's window, and are left out.")
        return prompt("memories", entries=entries[left_out:]) if fitting else ""


class Remembering(Capability):
    """For an agent with a user at hand, who is asked about every entry."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("remember", Remember, Effect.PERSIST, self._remember, _about, _as_stored),)

    def commands(self) -> Sequence[Command]:
        return (Command("memory", f"What is remembered: {USAGE}", self._command),)

    async def _remember(self, call: Remember) -> str:
        with _as_tool_error():
            self._store.add(call.text, self._folder if call.about == "project" else None)
        return "Remembered."

    async def _command(self, line: str) -> str:
        try:
            return perform(self._store, self._folder, line)
        except StoreError as error:
            return str(error)


class Lessons(Capability):
    """For an unattended role, which can only propose."""

    def __init__(self, store: Store, run: str) -> None:
        self._store, self._run = store, run

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("propose_lesson", Propose, Effect.READ, self._propose),)

    async def _propose(self, call: Propose) -> str:
        """Never fails, since that would hold up the `finish` beside it."""
        try:
            if len(self._store.proposals(self._run)) >= MAX_LESSONS:
                return "Not kept: this run has proposed enough."
            self._store.propose(call.text, self._run)
        except StoreError as error:
            return f"Not kept: {error}"
        return "The user will be asked."


def _about(call: Remember) -> str:
    return f"about the {call.about}"


def _as_stored(call: Remember) -> str:
    with _as_tool_error():
        return one_entry(call.text)


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise ToolError(str(error)) from error
