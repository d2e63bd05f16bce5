"""The tester writes the tests from the description and the spec. The engineer's code never reaches its desk."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from roles.capabilities.files import FileTools
from roles.capabilities.names import Names
from roles.capabilities.packages import Inspection, RealImports
from roles.capabilities.shell import Shell
from roles.change import Change
from roles.core.capability import Capability
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.source import Function, trees
from roles.spec import Spec
from roles.suite import USER_TESTS, Place, forbidden_changes, suite_of, tests_in
from roles.workshop import Desk
from sandbox.workspace import Files
from validation.gate import requirements_of


class Tested(BaseModel):
    """Hand in the tests. Call this in the same reply as your last writes: names and imports are checked now.
    You cannot run the tests, since the code is not here."""


@dataclass(frozen=True)
class Share:
    """One tester's part of the suite."""

    file: str
    requirements: Mapping[str, str]
    writable: Iterable[str]


class Standards(Capability):
    """What a suite must meet to be handed in. Once one has been, it is pinned."""

    def __init__(self, spec: Spec, desk: Desk, share: Share) -> None:
        self._spec, self._desk, self._share = spec, desk, share
        self._pinned: Files = {}
        self._released: Collection[Place] = ()

    def pin(self, suite: Files, *, released: Collection[Place]) -> None:
        self._pinned, self._released = suite, released

    async def before_finishing(self, answer: Tested) -> Sequence[str]:
        own, given = self._desk.own(), self._desk.given
        if not (new := tests_in(own).keys() - tests_in({path: given[path] for path in own if path in given}).keys()):
            return [f"There are no tests. Write {self._share.file}."]
        changes = forbidden_changes(self._pinned, suite_of(self._desk.workspace.snapshot()), self._released)
        return [*changes, *self._naming(sorted(new)), *self._copies(own)]

    def _naming(self, tests: Iterable[Place]) -> Iterator[str]:
        named = {place.function: set(requirements_of(place.function)) for place in tests}
        if unnamed := [function for function, ids in named.items() if not ids & self._spec.requirements.keys()]:
            first = next(iter(self._share.requirements)).lower()
            yield f"Start these names with their requirement, as in test_{first}_...: {', '.join(unnamed)}"
        for requirement, text in self._share.requirements.items():
            if not any(requirement in ids for ids in named.values()):
                yield f"No test is named test_{requirement.lower()}_... for {requirement}: {text}"

    def _copies(self, files: Files) -> Iterator[str]:
        for path, tree in trees(files).items():
            for node in tree.body:
                is_plain = isinstance(node, Function | ast.ClassDef) and not node.decorator_list  # not a fixture
                if is_plain and (name := getattr(node, "name", "")) in self._spec.homes:
                    yield f"{path} defines its own `{name}`. Import it from {self._spec.homes[name]}."


def tester(spec: Spec, desk: Desk, kit: Kit, share: Share, standards: Standards) -> Role[Tested]:
    is_change = isinstance(spec, Change)
    grants = Grants(frozenset(Effect), share.writable, protected=() if is_change else (f"{USER_TESTS}*",))
    capabilities = (
        FileTools(desk.workspace),
        Shell(desk, grants),
        Inspection(desk),
        Names(desk, spec.homes),
        standards,
        RealImports(desk),
        *kit.common("tester", topics=() if is_change else (spec.kind, *spec.third_party_packages)),
    )
    instructions = prompt("tester", is_change=is_change)
    return Role(instructions, Tested, capabilities, grants, example=prompt("tester_example"))
