"""The engineer writes and repairs the code. It can change no test, and never holds those that the tester writes."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from roles.capabilities.files import FileTools
from roles.capabilities.jobs import JobTools
from roles.capabilities.names import Names
from roles.capabilities.packages import Inspection, RealImports
from roles.capabilities.referee import Appeals, Referee
from roles.capabilities.shell import Shell
from roles.capabilities.todos import Todos
from roles.change import Change
from roles.core.capability import Capability
from roles.core.jobs import Jobs
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.source import Function, trees
from roles.spec import Spec
from roles.suite import SUITE
from roles.workshop import Desk
from sandbox.workspace import Workspace


class Written(BaseModel):
    """Hand in the code. Call this in the same reply as your last writes, unless you need to run something first:
    syntax, names and imports are checked now, and the tests are run for you."""


class Referral(BaseModel):
    path: str
    reason: str = Field(max_length=2000)


class Shared(Written):
    __doc__ = Written.__doc__

    refer: list[Referral] = Field([], description="during a repair: causes that lie in another engineer's file")


def engineer(spec: Spec, desk: Desk, kit: Kit, referee: Referee, others: Iterable[str] | None = None) -> Role[Written]:
    """In a team, `others` names the files that are not its own at that moment."""
    is_change = isinstance(spec, Change)
    writable, protected = (("*",), SUITE) if is_change else ((f"{spec.package}/*",), ("*/conftest.py",))
    grants = Grants(frozenset(Effect), writable, _Chain(protected, others or ()))
    jobs = Jobs() if spec.kind == "service" else None  # to keep a server running between commands
    capabilities = (
        FileTools(desk.workspace, checks_syntax=not is_change),
        Shell(desk, grants, jobs),
        *([JobTools(jobs)] if jobs else []),
        Todos(),
        Inspection(desk),
        Appeals(desk.workspace, referee),
        Names(desk, homes={}),
        _Complete(spec, desk.workspace, grants),
        RealImports(desk),
        *kit.common("engineer", topics=() if is_change else (spec.kind, *spec.third_party_packages)),
    )
    instructions = prompt("engineer_change" if is_change else "engineer")
    return Role(instructions, Written if others is None else Shared, capabilities, grants)


@dataclass(frozen=True)
class _Chain:
    fixed: Iterable[str]
    changing: Iterable[str]

    def __iter__(self) -> Iterator[str]:
        return iter((*self.fixed, *self.changing))


@dataclass
class _Complete(Capability):
    spec: Spec
    workspace: Workspace
    grants: Grants

    async def before_finishing(self, answer: Written) -> Sequence[str]:
        own = {each.path: self.spec.promised(each) for each in self.spec.modules if self.grants.may_write(each.path)}
        files = {path: content for path, content in self.workspace.snapshot().items() if path in own}
        gaps = [gap for path, tree in trees(files).items() for gap in _gaps(path, own[path], tree)]
        # A change may well be to remove a module.
        missing = [path for path in own if path not in files and (own[path] or not isinstance(self.spec, Change))]
        return [*gaps, f"Write {', '.join(missing)}."] if missing else gaps


def _gaps(path: str, promised: Sequence[str], tree: ast.Module) -> Iterator[str]:
    nodes = list(ast.walk(tree))
    bound = {node.name for node in nodes if isinstance(node, Function | ast.ClassDef)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    stubs = {node.name: _is_stub(node) for node in tree.body if isinstance(node, Function)}  # the last overload counts
    for name in promised:
        if name not in bound and "*" not in bound:
            yield f"{path} lacks `{name}`."
        elif stubs.get(name):
            yield f"`{name}` in {path} is a stub."


def _is_stub(function: Function) -> bool:
    """A decorated function may be empty by design, as a command group is."""
    return not function.decorator_list and all(
        isinstance(node, ast.Pass)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        or ast.unparse(node).startswith("raise NotImplementedError")
        for node in function.body
    )
