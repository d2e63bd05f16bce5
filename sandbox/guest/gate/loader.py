"""Compiles the project once, in the supervisor, so that the many sessions that follow need not."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType

from .project import ROOT, Project, relative
from .records import Probe

Edit = Callable[[str, ast.Module], ast.AST]


class Loader:
    def __init__(self, project: Project, paths: Iterable[str], edit: Edit = lambda path, tree: tree) -> None:
        self._project = project
        self._edit = edit
        self._compiled: dict[str, CodeType] = {}
        for path in paths:
            with suppress(SyntaxError, ValueError, RecursionError, KeyError):
                self._compiled[path] = self._compile(path)

    def install(self, but: str = "") -> None:
        """From now on, import the project as edited. The file `but` still comes from the disk."""
        get_code = SourceFileLoader.get_code

        def load(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = relative(loader.path)
            if path == but or path not in self._project.content:
                return get_code(loader, name)
            return self._compiled.get(path) or self._compile(path)

        setattr(SourceFileLoader, "get_code", load)  # noqa: B010

    def _compile(self, path: str) -> CodeType:
        tree = self._edit(path, ast.parse(self._project.content[path]))
        assert isinstance(tree, ast.Module)
        return compile(ast.fix_missing_locations(tree), str(ROOT / path), "exec", dont_inherit=True)


class Precompiled(Probe):
    """A session that needs no explanations of failures, so pytest can leave the importing to the loader."""

    options = ("--assert=plain",)

    def __init__(self, loader: Loader, but: str = "") -> None:
        self._loader = loader
        self._but = but

    def install(self) -> None:
        self._loader.install(self._but)


def snippet(source: str, at: ast.AST) -> list[ast.stmt]:
    """Statements that claim the position of `at`, so that tracebacks keep their line numbers."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        ast.copy_location(node, at)
    return tree.body
