"""A role is data: a prompt, capabilities, grants, and the type of its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pydantic import BaseModel

from roles.core.capability import Capability
from roles.core.permissions import Grants

T = TypeVar("T", bound=BaseModel)


class Prose(BaseModel, frozen=True):
    """The answer of a role that simply talks: its turn ends with a reply that calls no tool."""

    text: str


@dataclass(frozen=True)
class Role(Generic[T]):
    prompt: str
    answer: type[T]  # Prose, or the arguments of the tool `finish`
    capabilities: Sequence[Capability] = ()
    grants: Grants = field(default_factory=Grants)
    max_steps: int = 60  # in one turn
    example: str = ""  # a reply to another task, shown only to models without tool calls
