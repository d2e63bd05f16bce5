"""What the core asks of a model. Messages have OpenAI's chat form, which every provider can be given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel

Json = dict[str, Any]


class ProviderError(Exception):
    """The model cannot be reached or used. The message names the fix."""


class Stalled(Exception):
    """An agent's turn ended without an answer. Its work so far stands."""


class Overflow(Stalled):
    """A request did not fit the model's context."""


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str  # as the model wrote them: not always JSON


class ToolSchema(BaseModel, frozen=True):
    name: str
    description: str
    parameters: Json


class Usage(BaseModel, frozen=True):
    input: int = 0
    output: int = 0
    cost: float | None = 0.0  # US dollars; None when the price is unknown

    @property
    def tokens(self) -> int:
        return self.input + self.output

    @property
    def price(self) -> str:
        return "unknown" if self.cost is None else f"${self.cost:.3f}"

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(input=self.input + other.input, output=self.output + other.output, cost=cost)


class Reply(BaseModel, frozen=True):
    message: Json  # kept whole: providers demand their reasoning fields back unchanged
    cut_off: bool = False
    usage: Usage = Usage()

    @property
    def text(self) -> str:
        return self.message.get("content") or ""

    @property
    def calls(self) -> list[Call]:
        return [
            Call(call["id"], call["function"].get("name") or "", call["function"].get("arguments") or "{}")
            for call in self.message.get("tool_calls") or ()
        ]


@dataclass(frozen=True)
class Request:
    agent: str
    messages: Sequence[Json]
    tools: Sequence[ToolSchema] = ()
    schema: Json | None = None  # constrains the reply's text to JSON of this shape
    example: str = ""  # of a whole reply, for a model that is too small for tools
    is_enough: Callable[[str], bool] = lambda text: False  # a slow model may stop once its text is
    on_text: Callable[[str, str], None] = lambda prose, arguments: None  # hears the reply as it streams


class Model(Protocol):
    @property
    def window(self) -> int:
        """How many tokens a request may hold."""

    async def complete(self, request: Request) -> Reply: ...


def message(role: Literal["system", "user", "assistant"], content: str) -> Json:
    return {"role": role, "content": content}
