"""A to-do list with one active item, and reminders when it goes stale or is left unfinished."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from roles.core.capability import Capability, Command
from roles.core.events import Kept, Told
from roles.core.tool import Effect, Tool

KEY = "todos"
STALE_AFTER = 10  # steps
_MARKS = {"pending": "[ ]", "active": "[>]", "done": "[x]"}


class Item(BaseModel):
    text: str = Field(min_length=1, max_length=200)
    status: Literal["pending", "active", "done"] = "pending"


class SetTodos(BaseModel):
    """Replace your to-do list. Use it for work of three or more steps, and update it as you go. One item is active."""

    items: list[Item] = Field(max_length=30)

    @field_validator("items")
    @classmethod
    def _one_active(cls, items: list[Item]) -> list[Item]:
        if sum(item.status == "active" for item in items) > 1:
            raise ValueError("Only one item may be active.")
        return items


class Todos(Capability):
    def __init__(self) -> None:
        self._idle_steps = 0
        self._turn: int | None = None  # the one in which the list was written, until it has been held against an answer

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("set_todos", SetTodos, Effect.READ, self._set),)

    def commands(self) -> Sequence[Command]:
        return (Command("todos", "Show the to-do list.", self._show),)

    async def before_model(self) -> None:
        self._idle_steps += 1
        if self._idle_steps % STALE_AFTER == 0 and _is_open(self._items):
            text = (
                f"Your to-do list has not changed for a while. Update it if it is out of date:\n{_shown(self._items)}"
            )
            self.agent.session.record(Told(text=text, sender="trivet"))

    async def before_finishing(self, answer: Any) -> Sequence[str]:
        # Once only, and not for an older turn's list: the agent may have to stop and ask, or the user has moved on.
        if self._turn != len(self.agent.session.asked) or not _is_open(self._items):
            return ()
        self._turn = None
        return [f"Your to-do list is unfinished. Do the rest, update it, or say why you stop:\n{_shown(self._items)}"]

    @property
    def _items(self) -> list[Item]:
        return [Item.model_validate(item) for item in self.agent.session.kept.get(KEY, ())]

    async def _set(self, call: SetTodos) -> str:
        items = call.items
        if _is_open(items) and all(item.status != "active" for item in items):
            next(item for item in items if item.status == "pending").status = "active"
        reminder = f"Your to-do list:\n{_shown(items)}" if _is_open(items) else ""
        self.agent.session.record(Kept(key=KEY, value=[item.model_dump() for item in items], reminder=reminder))
        self._idle_steps, self._turn = 0, len(self.agent.session.asked)
        done = f"{sum(item.status == 'done' for item in items)} of {len(items)} done."
        return " ".join((done, *(f"Now: {item.text}" for item in items if item.status == "active")))

    async def _show(self, _: str) -> str:
        return _shown(self._items) or "The to-do list is empty."


def _is_open(items: Sequence[Item]) -> bool:
    return any(item.status != "done" for item in items)


def _shown(items: Sequence[Item]) -> str:
    return "\n".join(f"{_MARKS[item.status]} {item.text}" for item in items)
