"""The tests as source: which there are, what may change in them, and what of them may be shown."""

import ast
import copy
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from roles.core.permissions import Grants
from roles.core.tool import Effect
from roles.source import Function, functions, trees
from sandbox.workspace import Files

USER_TESTS = "tests/user/"
_FOLDERS = ("tests/*", "test/*", "testdata/*", "test_data/*", "__snapshots__/*")
SUITE = tuple(
    start + name for name in (*_FOLDERS, "test_*.py", "*_test.py", "tests.py", "conftest.py") for start in ("", "*/")
)
"""Patterns for what belongs to the tests, in any project."""
_CODE = Grants(frozenset({Effect.WRITE}), writable=("*",), protected=SUITE)


class Place(NamedTuple):
    path: str
    function: str  # empty for a file's support code


class Flaw(NamedTuple):
    path: str
    function: str
    reason: str


def in_suite(path: str) -> bool:
    return not _CODE.may_write(path)


def suite_of(files: Files) -> Files:
    return {path: content for path, content in files.items() if in_suite(path)}


def is_test_file(path: str) -> bool:
    return PurePosixPath(path).match("test_*.py") or path.endswith("_test.py")


def tests_in(files: Files) -> dict[Place, Function]:
    return {
        Place(path, name): node
        for path, tree in trees(files).items()
        if re.fullmatch(r"test.*\.py|.*_tests?\.py", PurePosixPath(path).name)  # as the gate has it
        for name, node in functions(tree)
        if _is_test(node)
    }


def forbidden_changes(old: Files, new: Files, released: Collection[Place]) -> Iterator[str]:
    """Only released tests may change, along with the fixtures, helpers and data that they alone use."""
    before, after = tests_in(old), tests_in(new)
    for place, test in before.items():
        if place not in released and (place not in after or ast.dump(after[place]) != ast.dump(test)):
            yield f"Put {place.function} in {place.path} back as it was: only the tests that you were given may change."
    pinned = _reach(old, [test for place, test in before.items() if place not in released])
    free = _reach(old, [test for place, test in before.items() if place in released]) - pinned
    old_trees, new_trees = trees(old), trees(new)
    for path in sorted(old_trees.keys() | new_trees.keys() if before else ()):
        if Place(path, "") in released:  # the file itself does not load, or its support code is retired
            continue
        imported, importing = (_imports(each.get(path)) for each in (old_trees, new_trees))
        for name in sorted(
            name for name in pinned & imported.keys() if importing.get(name, imported[name]) != imported[name]
        ):
            yield f"Import `{name}` in {path} as it was: other tests rest on it."
        was, now = ({ast.dump(node): node for node in _support(each.get(path))} for each in (old_trees, new_trees))
        lost = [node for key, node in was.items() if key not in now and not _binds(node) & free]
        for node in lost:
            yield f"Put line {node.lineno} of {path} back as it was: other tests rest on it. Change a copy."
        for node in (node for key, node in now.items() if key not in was and not lost):
            touched = _binds(node) or _mentions(node)  # the latter for CASES.pop()
            if "autouse" in ast.unparse(node) or (path in old_trees and touched & pinned):
                yield f"Remove line {node.lineno} of {path}, or use a new name: it would change what other tests do."
    for path, content in old.items():
        if not path.endswith(".py") and new.get(path) != content and not released:
            yield f"Put {path} back as it was."


def excerpt(files: Files, places: Collection[Place], *, with_data: bool) -> str:
    """Tests with the helpers that they use. Without data, no table of cases gives away the ones held back."""
    homes = {place.path for place in places}
    files = {path: content for path, content in files.items() if path in homes or not is_test_file(path)}
    tests = [test for place, test in tests_in(files).items() if place in places]
    if not with_data:
        tests = [_undecorated(test) for test in tests]
    used = _reach(files, tests)
    support = (node for tree in trees(files).values() for node in _support(tree) if _binds(node) & used)
    shown = (node for node in support if with_data or isinstance(node, Function | ast.ClassDef))
    return "\n\n".join(map(ast.unparse, (*shown, *tests)))


def _is_test(node: Function) -> bool:
    is_fixture = any(ast.unparse(each).partition("(")[0].endswith("fixture") for each in node.decorator_list)
    return node.name.startswith("test") and not is_fixture


def _undecorated(test: Function) -> Function:
    bare = copy.copy(test)
    bare.decorator_list = []
    return bare


def _support(scope: ast.Module | ast.ClassDef | None) -> Iterator[ast.stmt]:
    """Statements other than tests, imports and docstrings."""
    for node in scope.body if scope else ():
        if isinstance(node, ast.ClassDef) and any(_is_test(test) for _, test in functions(node)):
            yield from _support(node)
        elif not (
            isinstance(node, ast.Import | ast.ImportFrom)
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
            or (isinstance(node, Function) and _is_test(node))
        ):
            yield node


def _imports(tree: ast.Module | None) -> dict[str, str]:
    """What each imported name stands for."""
    nodes = (node for node in (tree.body if tree else ()) if isinstance(node, ast.Import | ast.ImportFrom))
    return {
        each.asname or each.name: f"{getattr(node, 'module', '')}:{each.name}" for node in nodes for each in node.names
    }


def _binds(node: ast.stmt) -> set[str]:
    if isinstance(node, Function | ast.ClassDef):
        return {node.name}
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


def _mentions(node: ast.stmt) -> set[str]:
    fields = {ast.Name: "id", ast.arg: "arg", ast.Attribute: "attr"}
    return {getattr(each, fields[type(each)]) for each in ast.walk(node) if type(each) in fields}


def _reach(files: Files, tests: Collection[Function]) -> set[str]:
    """The names that `tests` use, directly or through support code."""
    support = [node for tree in trees(files).values() for node in _support(tree)]
    names = {name for test in tests for name in _mentions(test)}
    while more := {name for node in support if _binds(node) & names for name in _mentions(node)} - names:
        names |= more
    return names
