"""The architect as judge of one disputed test. It starts afresh each time, and never sees the code."""

from pydantic import BaseModel, Field

from roles.core.role import Role
from roles.prompts import prompt


class Ruling(BaseModel, frozen=True):
    """Give your ruling."""

    reason: str = Field(description="the right result and why, in a sentence or two")
    is_wrong: bool = Field(description="true if the test or example is wrong")
    right_output: str = Field("", description="for a wrong example only: the output that it should expect")


def arbiter() -> Role[Ruling]:
    return Role(prompt("arbiter"), Ruling)
