"""The hollow copy: the project with nothing inside. A test that passes there too cannot fail.

Each function gains a guard that returns at once while a switch is on. So the project can be imported for real and
hollowed later, and a test is not counted merely because an import or a fixture broke.
"""

from __future__ import annotations

import ast
import builtins
import importlib
import inspect
import sys
from collections.abc import Generator, Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import pytest

from .loader import Loader, Precompiled, snippet
from .nothing import Switch
from .project import FUNCTIONS, ROOT, SCRATCH, Project, file_of, has_docstring, relative
from .records import Imports

MOMENTS = ("call", "setup", "import")
"""When the switch goes on: in the test's body, before its fixtures, or before its file is imported."""

# Programs that a test starts read the project from the disk, where each file begins by running this one.
_FLAG = SCRATCH / "hollow.py"
_PREAMBLE = f"__import__('os').path.exists('{_FLAG}') and exec(open('{_FLAG}').read())"


def hollow_loader(project: Project, imports: Imports) -> Loader:
    def edit(path: str, tree: ast.Module) -> ast.AST:
        if path not in project.tests and tree.body:
            _Guards().visit(tree)
            start = _prologue(tree)
            tree.body[start:start] = snippet(_PREAMBLE, tree.body[0])
        return tree

    return Loader(project, imports.own.values(), edit)


class Hollow(Precompiled):
    def __init__(self, project: Project, imports: Imports, loader: Loader, moment: str, loud: bool) -> None:
        super().__init__(loader)
        self._project = project
        self._imports = imports
        self._moment = moment
        self._switch = Switch(loud)

    def prepare(self) -> None:
        for path in self._project.sources:
            tree, lines = self._project.tree(path), self._project.content[path].splitlines(keepends=True)
            if tree.body[_prologue(tree) :]:
                first = tree.body[_prologue(tree)]
                at = min(node.lineno for node in (first, *getattr(first, "decorator_list", ()))) - 1
                lines[0] = lines[0].removeprefix(b"\xef\xbb\xbf")
                (ROOT / path).write_bytes(b"".join([*lines[:at], f"{_PREAMBLE}\n".encode(), *lines[at:]]))

    def install(self) -> None:
        super().install()
        self._turn(on=False)
        vars(builtins)["__hollow__"] = self._switch

    def pytest_sessionstart(self) -> None:
        if self._moment == "import":
            self._hollow()

    def pytest_collection_finish(self) -> None:
        if self._moment == "setup":
            self._hollow()
        elif self._moment == "call":
            self._import_project()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._switch.steps = 0
        self._turn(on=True)
        yield
        self._turn(on=self._moment != "call")

    def _turn(self, on: bool) -> None:
        if on and not self._switch.on:
            _FLAG.write_text("print('hollow'); raise SystemExit(1)" if self._switch.loud else "raise SystemExit(0)")
        elif not on:
            _FLAG.unlink(missing_ok=True)
        self._switch.on = on

    def _import_project(self) -> None:
        """Import now, for real, what the tests would import later."""
        sys.path += [entry for entry in self._imports.path if entry not in sys.path]
        for name, path in self._imports.own.items():
            if path not in self._project.tests:
                with suppress(Exception, SystemExit):
                    importlib.import_module(name)

    def _hollow(self) -> None:
        """Turn the switch on, and replace what has no body to guard: constants, classes and other objects."""
        self._import_project()
        modules = list(_modules())
        stand_ins: dict[int, object] = {}
        # The values are kept alive so that their ids stay theirs.
        replaced: dict[tuple[str, int], object] = {}
        for path, namespace in modules:
            if path in self._project.content and path not in self._project.tests:
                own = _bound_in(self._project.tree(path))
                for name, value in list(namespace.items()):
                    if _is_data(name, value):
                        namespace[name] = stand_ins.setdefault(id(value), self._switch.stand_in(value))
                        replaced[name if name in own else "", id(value)] = value
        for path, namespace in modules:
            if path in self._project.tests:
                imported = {name: value for name, value in namespace.items() if (name, id(value)) in replaced}
                namespace.update({name: stand_ins[id(value)] for name, value in imported.items()})
        self._turn(on=True)


class _Guards(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self.generic_visit(node)
        if _yields(node):
            action = "for __hollow_member__ in __hollow__(): yield __hollow_member__\n return"
        else:
            action = "return" if node.name == "__init__" else "return __hollow__()"
        start = int(has_docstring(node.body))
        node.body[start:start] = snippet(f"if __hollow__.on:\n {action}", node.body[0])
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.generic_visit(node)
        choice: Any = snippet("__hollow__() if __hollow__.on else ...", node.body)[0]
        choice.value.orelse = node.body
        node.body = choice.value
        return node


def _yields(node: ast.AST) -> bool:
    children = (child for child in ast.iter_child_nodes(node) if not isinstance(child, (*FUNCTIONS, ast.Lambda)))
    return isinstance(node, (ast.Yield, ast.YieldFrom)) or any(map(_yields, children))


def _prologue(tree: ast.Module) -> int:
    """How many statements must stay at the top of a module."""
    futures = sum(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)
    return futures + has_docstring(tree.body)


def _modules() -> Iterator[tuple[str, dict[str, Any]]]:
    for module in list(sys.modules.values()):
        filename = inspect.getattr_static(module, "__file__", None)
        if isinstance(filename, str) and relative(filename):
            yield relative(filename), vars(module)


def _bound_in(tree: ast.Module) -> set[str]:
    """The names that a module defines rather than imports."""
    nodes = list(ast.walk(tree))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return stored | {node.name for node in nodes if isinstance(node, (*FUNCTIONS, ast.ClassDef))}


def _is_data(name: str, value: object) -> bool:
    if name.startswith("__"):
        return name == "__version__"
    if type(value) is FunctionType:
        return not relative(file_of(inspect.unwrap(value)))
    return not issubclass(type(value), ModuleType)
