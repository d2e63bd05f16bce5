"""A typed action that a model can ask for."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from roles.core.model import Json, ToolSchema

A = TypeVar("A", bound=BaseModel)


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"  # changes the workspace
    EXEC = "exec"  # runs a program
    NETWORK = "network"
    PERSIST = "persist"  # outlasts the session


class ToolError(Exception):
    """A call failed in a way that the model can act on."""


class Alias(str):
    """Another name for a part of a subject. A deny rule can match it; no allow rule needs to."""


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    arguments: type[A]  # its docstring is the tool's description
    effect: Effect
    run: Callable[[A], Awaitable[str]]
    subject: Callable[[A], str] = lambda _: ""
    """What a call acts on: for a file, its real path. Raises ToolError where a hard rule forbids it."""
    preview: Callable[[A], str] = lambda arguments: arguments.model_dump_json(indent=2)
    """What the user sees before approving a call."""
    parts: Callable[[A], Sequence[str] | None] | None = None
    """For a subject that rules must judge piece by piece: the pieces, or None if it cannot be taken apart."""
    concurrent: bool = False
    """Whether neighbouring calls of such tools may run side by side."""
    redone: bool = False
    """Whether a resumed run makes its logged calls again, since what they did lies within the run and was lost."""
    declared: ToolSchema | None = None
    """For a tool whose description or schema is only known at run time."""

    @property
    def schema(self) -> ToolSchema:
        if self.declared:
            return self.declared
        parameters = self.arguments.model_json_schema()
        parameters = _plain(parameters, parameters.pop("$defs", {}))
        parameters.pop("description", None)
        return ToolSchema(name=self.name, description=inspect.getdoc(self.arguments) or "", parameters=parameters)

    def parse(self, arguments: str) -> A:
        try:
            return self.arguments.model_validate_json(arguments)
        except ValidationError as error:
            raise ToolError(f"Invalid arguments:\n{_explain(error)}") from error


def _explain(error: ValidationError) -> str:
    lines = [(".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")) for each in error.errors()]
    return "\n".join(f"- {place}: {text}" if place else f"- {text}" for place, text in lines)


def _plain(schema: Any, definitions: Json) -> Any:
    """Inline references, which some providers reject, and drop titles, which only cost tokens."""
    if isinstance(schema, list):
        return [_plain(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    noise = {key for key in ("$ref", "title") if isinstance(schema.get(key), str)}
    return {key: _plain(value, definitions) for key, value in schema.items() if key not in noise}
