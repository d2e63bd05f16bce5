"""The architect turns the description into a spec. It can read, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from roles.capabilities.files import FileTools
from roles.capabilities.packages import Inspection
from roles.capabilities.repetition import Repetition
from roles.core.capability import Capability
from roles.core.role import Role
from roles.prompts import prompt
from roles.spec import Spec
from roles.workshop import Desk, Workshop


def architect(desk: Desk) -> Role[Spec]:
    reading = [FileTools(desk.workspace)] if any(desk.workspace.paths()) else []
    return Role(prompt("architect"), Spec, (*reading, Inspection(desk), _RealPackages(desk.workshop), Repetition()))


@dataclass
class _RealPackages(Capability):
    workshop: Workshop

    async def before_finishing(self, answer: Spec) -> Sequence[str]:
        if canonicalize_name(answer.package) in map(canonicalize_name, answer.third_party_packages):
            return [f"`{answer.package}` is both the project and a package that it needs. Rename or remove one."]
        return [str(problem) for problem in await self.workshop.vet(answer.third_party_packages)]
