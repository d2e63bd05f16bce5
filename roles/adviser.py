"""Reads search results about an unknown import. What it names are only candidates, checked against the index."""

from pydantic import BaseModel, Field

from roles.core.role import Role
from roles.prompts import prompt


class Advice(BaseModel, frozen=True):
    """Give your answer."""

    distributions: tuple[str, ...] = Field(max_length=3, description="names for pip install, likeliest first, or none")


def adviser() -> Role[Advice]:
    return Role(prompt("adviser"), Advice)
