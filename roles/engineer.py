"""The engineer writes and repairs the package. It can write nothing else, and never holds the tests."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from roles.capabilities.files import FileTools
from roles.capabilities.jobs import JobTools
from roles.capabilities.names import Names
from roles.capabilities.packages import Inspection, RealImports
from roles.capabilities.referee import Appeals, Referee
from roles.capabilities.shell import Shell
from roles.capabilities.todos import Todos
from roles.core.capability import Capability
from roles.core.jobs import Jobs
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.source import Function, trees
from roles.spec import Module, Spec
from roles.workshop import Desk
from sandbox.workspace import Workspace


class Written(BaseModel):
    """Hand in the code. Call this in the same reply as your last writes, unless you need to run something first:
    syntax, names and imports are checked now, and the tests are run for you."""


def engineer(spec: Spec, desk: Desk, kit: Kit, referee: Referee) -> Role[Written]:
    grants = Grants(frozenset(Effect), writable=(f"{spec.package}/*",), protected=("*/conftest.py",))
    jobs = Jobs() if spec.kind == "service" else None  # to keep a server running between commands
    capabilities = (
        FileTools(desk.workspace),
        Shell(desk, grants, jobs),
        *([JobTools(jobs)] if jobs else []),
        Todos(),
        Inspection(desk),
        Appeals(desk.workspace, referee),
        Names(desk.workspace, grants, homes={}),
        _Complete(spec, desk.workspace),
        RealImports(desk),
        *kit.common("engineer", topics=(spec.kind, *spec.third_party_packages)),
    )
    return Role(prompt("engineer"), Written, capabilities, grants)


@dataclass
class _Complete(Capability):
    spec: Spec
    workspace: Workspace

    async def before_finishing(self, answer: Written) -> Sequence[str]:
        files = self.workspace.snapshot()
        parsed = trees(files)
        missing = [module.path for module in self.spec.modules if module.path not in files]
        gaps = [gap for each in self.spec.modules if each.path in parsed for gap in _gaps(each, parsed[each.path])]
        return [*gaps, f"Write {', '.join(missing)}."] if missing else gaps


def _gaps(module: Module, tree: ast.Module) -> Iterator[str]:
    nodes = list(ast.walk(tree))
    bound = {node.name for node in nodes if isinstance(node, Function | ast.ClassDef)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    stubs = {node.name: _is_stub(node) for node in tree.body if isinstance(node, Function)}  # the last overload counts
    for name in ("main", *module.definitions) if module.name.endswith(".__main__") else module.definitions:
        if name not in bound and "*" not in bound:
            yield f"{module.path} lacks `{name}`."
        elif stubs.get(name):
            yield f"`{name}` in {module.path} is a stub."


def _is_stub(function: Function) -> bool:
    """A decorated function may be empty by design, as a command group is."""
    return not function.decorator_list and all(
        isinstance(node, ast.Pass)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        or ast.unparse(node).startswith("raise NotImplementedError")
        for node in function.body
    )
