"""Small wrong changes to the source, of the kinds that people make."""

from __future__ import annotations

import ast
import copy
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

from .failures import clip
from .project import FUNCTIONS, Project

_OPPOSITES: tuple[tuple[type, type], ...] = (
    *((ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.Mod, ast.FloorDiv), (ast.And, ast.Or), (ast.Lt, ast.LtE)),
    *((ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)),
)
_SWAPS = {ast.Pow: ast.Mult, **dict(_OPPOSITES), **{other: one for one, other in _OPPOSITES}}
_UNTOUCHED = ("annotation", "returns", "pattern")


@dataclass(frozen=True)
class Mutant:
    path: str
    function: str
    statement: ast.stmt
    old: ast.expr | ast.stmt
    new: ast.AST

    @property
    def change(self) -> str:
        return f"{clip(ast.unparse(self.old), 80)} -> {clip(ast.unparse(self.new), 80)}"

    def source(self, project: Project) -> bytes:
        # Columns count bytes of UTF-8, whatever the file's own encoding.
        lines, old = project.text(self.path).encode().split(b"\n"), self.old
        assert old.end_lineno
        before = b"\n".join([*lines[: old.lineno - 1], lines[old.lineno - 1][: old.col_offset]])
        after = b"\n".join([lines[old.end_lineno - 1][old.end_col_offset :], *lines[old.end_lineno :]])
        new = ast.unparse(self.new) if isinstance(old, ast.stmt) else f"({ast.unparse(self.new)})"
        encoding, _ = tokenize.detect_encoding(BytesIO(project.content[self.path]).readline)
        return f"{before.decode()}{new}{after.decode()}".encode(encoding, "backslashreplace")


def mutants_of(path: str, tree: ast.Module) -> Iterator[Mutant]:
    def search(node: ast.AST, scope: tuple[str, ...], statement: ast.stmt) -> Iterator[Mutant]:
        if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)):
            return
        statement = node if isinstance(node, ast.stmt) else statement
        if isinstance(node, (ast.expr, ast.stmt)) and (new := _mutate(node)):
            yield Mutant(path, ".".join(scope), statement, node, new)
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            scope += (node.name,)
        for field, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and field not in _UNTOUCHED:
                    yield from search(child, scope, statement)

    for top in tree.body:
        yield from search(top, (), top)


def _mutate(node: ast.AST) -> ast.AST | None:
    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.AugAssign)) and type(node.op) in _SWAPS:
        changed = copy.copy(node)
        changed.op = _SWAPS[type(node.op)]()
        return changed
    if isinstance(node, ast.Compare):
        return ast.Compare(node.left, [_SWAPS[type(node.ops[0])](), *node.ops[1:]], node.comparators)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.Not, ast.USub)):
        return node.operand
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return ast.Constant(not node.value if isinstance(node.value, bool) else node.value + 1)
    if isinstance(node, ast.Return) and node.value and not isinstance(node.value, ast.Constant):
        return ast.Return(ast.Constant(None))
    return ast.Pass() if isinstance(node, ast.Raise) else None
