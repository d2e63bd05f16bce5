"""The assistant as it works on a schedule: with nobody to ask, and with no rights but those it is given."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from roles.assistant import assistant
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.kit import Kit
from roles.prompts import prompt
from roles.workshop import Desk


class Finding(BaseModel):
    """End the work, and report."""

    needs_attention: bool = Field(description="whether something is wrong, or could not be done")
    summary: str = Field(min_length=1, max_length=4000, description="brief, in plain text")


def watchkeeper(desk: Desk, kit: Kit, grants: Grants, allow: Sequence[str]) -> Role[Finding]:
    usual = assistant(desk, kit)
    return Role(prompt("scheduled", allow=allow), Finding, usual.capabilities, grants, usual.max_steps)
