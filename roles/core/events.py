"""What happens in a conversation. These records are its only state."""

import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from roles.core.model import Reply, ToolSchema


class Event(BaseModel, frozen=True):
    kind: str
    agent: str = ""
    at: float = Field(default_factory=time.time)


class Briefed(Event, frozen=True):
    """An agent got its instructions and tools."""

    kind: Literal["briefed"] = "briefed"
    instructions: str
    tools: tuple[ToolSchema, ...]


class Told(Event, frozen=True):
    kind: Literal["told"] = "told"
    text: str
    sender: str = "user"  # or "trivet" for a reminder, or the job or agent whose news it is


class Replied(Event, frozen=True):
    kind: Literal["replied"] = "replied"
    reply: Reply


class Returned(Event, frozen=True):
    """The one result of a tool call: `text` is for the model, `caption` for the screen."""

    kind: Literal["returned"] = "returned"
    call_id: str
    caption: str
    text: str
    ok: bool


class Kept(Event, frozen=True):
    """A capability's state, such as a to-do list. The latest for each key holds, also after a resume."""

    kind: Literal["kept"] = "kept"
    key: str
    value: Any
    reminder: str = ""  # what the model must still know of it once history is summarized


class Cleared(Event, frozen=True):
    """Tool results were cut down to `stubs`, each given by its place in the session's view."""

    kind: Literal["cleared"] = "cleared"
    stubs: dict[int, str]


class Summarized(Event, frozen=True):
    """`text` took the place of the first `count` events in the session's view, but for those `spared`."""

    kind: Literal["summarized"] = "summarized"
    count: int
    spared: tuple[int, ...]
    text: str


class Noted(Event, frozen=True):
    """Something that the user should know."""

    kind: Literal["noted"] = "noted"
    text: str


class Streamed(Event, frozen=True):
    """Part of a reply on its way. Shown, never stored."""

    kind: Literal["streamed"] = "streamed"
    text: str
    arguments: str  # of tool calls
