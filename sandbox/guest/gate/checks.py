"""Reads whether a test checks anything. One that only crashes on the hollow copy has not shown that it can fail."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .project import FUNCTIONS, Project, is_fixture, name_of
from .records import Test

_CHECK = re.compile(r"assert|raises|warns|deprecated_call|fail|check|verify|validate|expect|should|match", re.I)
_EXISTS = ("callable", "hasattr", "isfunction", "isclass", "ismodule")
_BROAD = ("AssertionError", "Exception", "BaseException")


class Checks:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._helpers: set[str] = set()
        self._fixtures: set[str] = set()
        self._functions = {
            path: [node for node in ast.walk(project.tree(path)) if isinstance(node, FUNCTIONS)]
            for path in project.tests
        }
        pending = [node for nodes in self._functions.values() for node in nodes]
        while found := {node for node in pending if self._checks(node)}:
            for node in found:
                (self._fixtures if is_fixture(node) else self._helpers).add(node.name)
            pending = [node for node in pending if node not in found]

    def made_by(self, test: Test) -> bool:
        """True also where the source is not at hand, which leaves the question to the hollow copy."""
        functions = self._definitions(test)
        return not functions or any(map(self._checks, functions))

    def expects_exception(self, test: Test) -> bool:
        functions = self._definitions(test)
        return not functions or any("raises" in name_of(node).lower() for each in functions for node in ast.walk(each))

    def _definitions(self, test: Test) -> list[ast.AST]:
        name = test.function.rpartition("::")[2]
        functions = self._functions.get(test.origin, ())
        below = [node for node in functions if node.name == name and (node.end_lineno or 0) >= test.line]
        return [min(below, key=lambda node: node.lineno)] if below and test.line else [*below]

    def _checks(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Assert):
            return not _is_trivial(node.test)
        if isinstance(node, ast.Raise):
            return True
        if isinstance(node, ast.Call) and _is_trivial_call(node):
            return False
        if isinstance(node, ast.Call) and name_of(node) in self._fixtures:
            return True
        if name_of(node) in self._helpers or _CHECK.search(name_of(node)):
            return True
        return any(self._checks(child) for child in _live_children(node))


def _live_children(node: ast.AST) -> Iterator[ast.AST]:
    """The children of a node, less those whose failure would be swallowed."""
    if isinstance(node, ast.Try) and any(_swallows(handler) for handler in node.handlers):
        yield from (*node.orelse, *node.finalbody)
    else:
        yield from ast.iter_child_nodes(node)


def _swallows(handler: ast.ExceptHandler) -> bool:
    broad = handler.type is None or any(name_of(node) in _BROAD for node in ast.walk(handler.type))
    return broad and all(isinstance(statement, (ast.Pass, ast.Continue, ast.Return)) for statement in handler.body)


def _is_trivial(claim: ast.expr) -> bool:
    """Whether a claim holds for anything that merely exists."""
    if isinstance(claim, ast.Constant):
        return bool(claim.value)
    if isinstance(claim, ast.Tuple):
        return bool(claim.elts)
    if isinstance(claim, ast.BoolOp):
        return (any if isinstance(claim.op, ast.Or) else all)(_is_trivial(value) for value in claim.values)
    if isinstance(claim, ast.Compare) and len(claim.ops) == 1:
        operator, left, right = claim.ops[0], claim.left, claim.comparators[0]
        if isinstance(operator, (ast.IsNot, ast.NotEq)) and isinstance(right, ast.Constant) and right.value is None:
            return True
        return _is_literal(claim) or (isinstance(operator, (ast.Eq, ast.Is)) and _is_same(left, right))
    if isinstance(claim, ast.Call) and name_of(claim) == "isinstance":
        return name_of(claim.args[-1]) == "object"
    return isinstance(claim, ast.Call) and isinstance(claim.func, ast.Name) and claim.func.id in _EXISTS


def _is_trivial_call(call: ast.Call) -> bool:
    name, arguments = name_of(call), call.args
    if name == "assertTrue" and arguments:
        # assertTrue(result, 3) takes the 3 for a message.
        mistaken = any(isinstance(each, ast.Constant) and not isinstance(each.value, str) for each in arguments[1:])
        return mistaken or _is_trivial(arguments[0])
    if name == "assertEqual" and len(arguments) > 1:
        return _is_same(arguments[0], arguments[1])
    return name == "assertIsNotNone"


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _is_same(left: ast.expr, right: ast.expr) -> bool:
    """Two calls may give two values, so they are not the same."""
    return ast.dump(left) == ast.dump(right) and not any(isinstance(part, ast.Call) for part in ast.walk(left))
