"""The engineer's only ways to the tests: have them run, or appeal against one."""

from collections.abc import Sequence
from typing import Any, Protocol

from pydantic import BaseModel, Field

from roles.core.capability import Capability
from roles.core.tool import Effect, Tool
from sandbox.workspace import Files, Workspace


class Referee(Protocol):
    async def check(self, code: Files) -> str: ...

    async def dispute(self, subject: str, claim: str) -> str: ...


class Check(BaseModel):
    """During a repair: run the tests and examples on your files, and see what still fails."""


class Dispute(BaseModel):
    """During a repair: appeal against a test or example that contradicts the description or spec.
    The architect rules at once. If you are right, leave your code as it is."""

    subject: str = Field(description="a test's name, an example's id (E2), or for held-back tests a requirement (R3)")
    claim: str = Field(max_length=1000, description="why it is wrong, from the description; quote no code")


class Appeals(Capability):
    def __init__(self, workspace: Workspace, referee: Referee) -> None:
        self._workspace, self._referee = workspace, referee

    def tools(self) -> Sequence[Tool[Any]]:
        return (
            Tool("run_checks", Check, Effect.EXEC, self._check, redone=True),
            Tool("dispute", Dispute, Effect.READ, self._dispute, lambda call: call.subject, redone=True),
        )

    async def _check(self, call: Check) -> str:
        return await self._referee.check(self._workspace.snapshot())

    async def _dispute(self, call: Dispute) -> str:
        return await self._referee.dispute(call.subject, call.claim)
