"""Keeps a role's imports real: it can look into a package, and cannot finish with an import that does not hold."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from roles.core.capability import Capability
from roles.core.tool import Effect, Tool, ToolError
from roles.workshop import Desk
from validation.imports import signatures


class Inspect(BaseModel):
    """Show the real signatures in the current version of a third-party module, class or function.
    Use it before you rely on a young package, whose interface may have changed since you learnt it."""

    name: str = Field(pattern=r"^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$", description="dotted, as in httpx.Client")


class Inspection(Capability):
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("inspect_package", Inspect, Effect.NETWORK, self._inspect, lambda call: call.name),)

    async def _inspect(self, call: Inspect) -> str:
        # An import of the name gets it vetted and installed like any other.
        files = self._desk.workspace.snapshot() | {"_inspected.py": f"import {call.name}".encode()}
        environment = await self._desk.workshop.environment(files)
        problems = (each for each in environment.problems if each.path == "_inspected.py" and each.kind != "undeclared")
        if refusals := [problem.message for problem in problems]:
            raise ToolError("\n".join(refusals))
        return await signatures(await self._desk.container(files), call.name)


class RealImports(Capability):
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    async def before_finishing(self, answer: Any) -> Sequence[str]:
        files = self._desk.workspace.snapshot()
        others = files.keys() - self._desk.own().keys()
        return [str(problem) for problem in await self._desk.import_problems(files) if problem.path not in others]
