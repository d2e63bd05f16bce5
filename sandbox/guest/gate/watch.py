"""A second run of the real code, with the tests instrumented to show what a bare pass hides."""

from __future__ import annotations

import ast
import builtins
import operator
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pytest

from .failures import explain
from .loader import Loader, Precompiled, snippet
from .project import Project, file_of, has_docstring, name_of, relative
from .records import Imports
from .wildcards import fits_anything, ignores_its_state, parts

_RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "In": lambda member, container: member in container,
    "Sub": operator.sub,
}
_COMPARES = re.compile(r"assert(?!Not).*(Equals?|_equal|_with|_any_call|_has_calls)")
_PROBES_PER_TEST = 50
_APPROXIMATE = type(pytest.approx(0))


class Watch(Precompiled):
    def __init__(self, project: Project, imports: Imports) -> None:
        def edit(path: str, tree: ast.Module) -> ast.AST:
            return _Instruments().visit(tree) if path in project.tests else tree

        super().__init__(Loader(project, imports.own.values(), edit))
        self._project = project
        self._code = "\n".join(map(project.text, project.sources))
        self._tests = "\n".join(map(project.text, project.tests))
        self._suspects: dict[type, bool] = {}
        self.pytest_runtest_logstart()

    def install(self) -> None:
        super().install()
        vars(builtins)["__watch__"] = self

    def pytest_runtest_logstart(self) -> None:
        self._found: dict[str, Any] = {"entered": []}
        self._probes = 0

    def findings(self, item: pytest.Item) -> dict[str, Any]:
        return self._found

    def entered(self, name: str) -> None:
        if name not in self._found["entered"]:
            self._found["entered"].append(name)

    def raised(self) -> None:
        error = sys.exc_info()[1]
        if error and "raised" not in self._found and not type(error).__module__.startswith("hypothesis"):
            result = explain(self._project, error, "failed", "call", {})
            self._found["raised"] = [result.headline, result.detail]

    def relate(self, relation: str, left: Any, right: Any) -> Any:
        outcome = _RELATIONS[relation](left, right)
        if outcome is True or relation == "Sub":
            self._inspect("Eq" if relation == "In" else relation, (left, right))
            if relation == "In" and issubclass(type(right), (str, list, tuple)):
                self._inspect("In", (right,))
        return outcome

    def compared(self, *values: Any) -> tuple[Any, ...]:
        self._inspect("Eq", values[:2])
        return values

    def _inspect(self, relation: str, operands: tuple[Any, ...]) -> None:
        # Looking into a value runs its code, which must not fail the test.
        with suppress(Exception):
            for value in (part for operand in operands for part in parts(operand)):
                kind = type(value)
                if self._probes >= _PROBES_PER_TEST or not (self._is_suspect(kind) or kind is _APPROXIMATE):
                    continue
                self._probes += 1
                alike = len(operands) == 2 and type(operands[0]) is type(operands[1]) is kind
                if fits_anything(value, relation):
                    # A test may build a matcher on purpose, if matchers are what the project makes.
                    built = not alike and re.search(rf"(?<![\w.]){re.escape(kind.__name__)}\(", self._tests)
                    self._found["matcher" if built or not self._is_suspect(kind) else "wildcard"] = kind.__name__
                elif alike and relation == "Eq" and ignores_its_state(value):
                    self._found["matcher"] = kind.__name__

    def _is_suspect(self, kind: type) -> bool:
        """Whether the project made this type's comparisons, or brought in a wildcard that the tests do not know."""
        if kind not in self._suspects:
            methods = (getattr(kind, name, None) for name in ("__eq__", "__lt__", "__le__", "__sub__", "__contains__"))
            paths = {relative(file_of(method)) for method in methods}
            name = "approx" if kind is _APPROXIMATE else kind.__name__.lstrip("_")
            mention = re.compile(rf"\b{re.escape(name)}\b")
            brought = bool(mention.search(self._code)) and not mention.search(self._tests)
            self._suspects[kind] = bool(paths - self._project.tests - {""}) or brought
        return self._suspects[kind]


class _Instruments(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self.generic_visit(node)
        start = int(has_docstring(node.body))
        entry = snippet(f"__watch__.entered({node.name!r})", node.body[0])
        body = node.body[start:]
        node.body[start:] = [*entry, *([_noting(body)] if body and node.name.startswith("test") else body)]
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        return _noting([node])

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self.generic_visit(node)
        return _noting([node]) if name_of(node.value).startswith("assert") else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        return _relating(node, node.ops[0], node.left, node.comparators[0]) if len(node.ops) == 1 else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return _relating(node, node.op, node.left, node.right)

    def visit_MatchValue(self, node: ast.AST) -> ast.AST:
        """A pattern cannot hold a call."""
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if node.args and _COMPARES.fullmatch(name_of(node)):
            node.args = [ast.Starred(_call("compared", node, node.args), ast.Load())]
        return node


def _noting(body: list[ast.stmt]) -> ast.stmt:
    attempt = snippet("try: pass\nexcept: __watch__.raised(); raise", body[0])[0]
    assert isinstance(attempt, ast.Try)
    attempt.body = body
    return attempt


def _relating(node: ast.expr, sign: ast.AST, left: ast.expr, right: ast.expr) -> ast.expr:
    relation = type(sign).__name__
    return _call("relate", node, [ast.Constant(relation), left, right]) if relation in _RELATIONS else node


def _call(method: str, at: ast.AST, arguments: list[ast.expr]) -> ast.expr:
    function = ast.Attribute(ast.Name("__watch__", ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, arguments, []), at)
