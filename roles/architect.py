"""The architect turns the description into a spec. It can read, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from roles.capabilities.files import FileTools
from roles.capabilities.packages import Inspection
from roles.capabilities.subagents import Subagents
from roles.core.capability import Capability
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.spec import Spec
from roles.workshop import Desk, Workshop


def architect(desk: Desk, kit: Kit) -> Role[Spec]:
    explorers = Subagents(lambda: [FileTools(desk.workspace), *kit.basic()])
    reading = [FileTools(desk.workspace), explorers] if any(desk.workspace.paths()) else []
    capabilities = (*reading, Inspection(desk), _RealPackages(desk.workshop), *kit.common("architect"))
    grants = Grants(frozenset({Effect.READ, Effect.NETWORK}))
    return Role(prompt("architect"), Spec, capabilities, grants, example=prompt("architect_example"))


@dataclass
class _RealPackages(Capability):
    workshop: Workshop

    async def before_finishing(self, answer: Spec) -> Sequence[str]:
        if canonicalize_name(answer.package) in map(canonicalize_name, answer.third_party_packages):
            return [f"`{answer.package}` is both the project and a package that it needs. Rename or remove one."]
        return [str(problem) for problem in await self.workshop.vet(answer.third_party_packages)]
