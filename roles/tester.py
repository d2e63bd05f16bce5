"""The tester writes the tests from the description and the spec. The code never reaches its desk."""

import ast
from collections.abc import Collection, Iterator, Sequence

from pydantic import BaseModel

from roles.capabilities.files import FileTools
from roles.capabilities.names import Names
from roles.capabilities.packages import Inspection, RealImports
from roles.capabilities.shell import Shell
from roles.core.capability import Capability
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.source import Function, trees
from roles.spec import Spec
from roles.suite import USER_TESTS, Place, forbidden_changes, tests_in
from roles.workshop import Desk
from sandbox.workspace import Files, Workspace
from validation.gate import requirements_of


class Tested(BaseModel):
    """Hand in the tests. Call this in the same reply as your last writes: names and imports are checked now.
    You cannot run the tests, since the code is not here."""


class Standards(Capability):
    """What a suite must meet to be handed in. Once one has been, it is pinned."""

    def __init__(self, spec: Spec, workspace: Workspace) -> None:
        self._spec, self._workspace = spec, workspace
        self._pinned: Files = {}
        self._released: Collection[Place] = ()

    def pin(self, suite: Files, *, released: Collection[Place]) -> None:
        self._pinned, self._released = suite, released

    async def before_finishing(self, answer: Tested) -> Sequence[str]:
        files = self._workspace.snapshot()
        if not tests_in(files):
            return [f"There are no tests. Write tests/test_{self._spec.package}.py."]
        return [*forbidden_changes(self._pinned, files, self._released), *self._naming(files), *self._copies(files)]

    def _naming(self, files: Files) -> Iterator[str]:
        named = {place.function: set(requirements_of(place.function)) for place in tests_in(files)}
        if unnamed := [function for function, ids in named.items() if not ids & self._spec.requirements.keys()]:
            yield f"Start these names with their requirement, as in test_r1_...: {', '.join(unnamed)}"
        for requirement, text in self._spec.requirements.items():
            if not any(requirement in ids for ids in named.values()):
                yield f"No test is named test_{requirement.lower()}_... for {requirement}: {text}"

    def _copies(self, files: Files) -> Iterator[str]:
        for path, tree in trees(files).items():
            for node in tree.body:
                is_plain = isinstance(node, Function | ast.ClassDef) and not node.decorator_list  # not a fixture
                if is_plain and (name := getattr(node, "name", "")) in self._spec.homes:
                    yield f"{path} defines its own `{name}`. Import it from {self._spec.homes[name]}."


def tester(spec: Spec, desk: Desk, kit: Kit, standards: Standards) -> Role[Tested]:
    grants = Grants(frozenset(Effect), writable=("tests/*",), protected=(f"{USER_TESTS}*",))
    capabilities = (
        FileTools(desk.workspace),
        Shell(desk, grants),
        Inspection(desk),
        Names(desk.workspace, grants, spec.homes),
        standards,
        RealImports(desk),
        *kit.common("tester", topics=(spec.kind, *spec.third_party_packages)),
    )
    return Role(prompt("tester"), Tested, capabilities, grants, example=prompt("tester_example"))
