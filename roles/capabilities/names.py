"""Finds syntax errors and undefined names before a test run is spent on them."""

import ast
import sys
import typing
from collections.abc import Mapping, Sequence
from typing import Any

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedName

from roles.core.capability import Capability
from roles.source import syntax_error, trees
from roles.workshop import Desk


class Names(Capability):
    """A forgotten import that can only mean one thing is added, which saves a model call."""

    def __init__(self, desk: Desk, homes: Mapping[str, str]) -> None:
        self._desk = desk
        self._homes = dict.fromkeys(typing.__all__, "typing") | dict(homes)  # name -> module

    async def before_finishing(self, answer: Any) -> Sequence[str]:
        """What was so in a file before the agent touched it is not held against the agent."""
        given = self._desk.given
        files = {path: text for path, text in self._desk.own().items() if not syntax_error(path, given.get(path, b""))}
        objections = [error for path, text in files.items() if (error := syntax_error(path, text))]
        before = trees({path: given.get(path, b"") for path in files})
        for path, tree in trees(files).items():
            imports, inherited = set(), _undefined(before[path], path)
            for name, line in _undefined(tree, path).items():
                if name in inherited:
                    continue
                if statement := self._import_for(name, tree):
                    imports.add(statement)
                else:
                    objections.append(f"{path}:{line}: `{name}` is not defined or imported.")
            if imports:
                self._desk.workspace.write(path, _with_imports(files[path], tree, imports))
        return objections

    def _import_for(self, name: str, tree: ast.Module) -> str | None:
        if name in self._homes:
            return f"from {self._homes[name]} import {name}"
        # `datetime.now()` or `time()` want a name from the module, not the module.
        if name in ("datetime", "time") or not (name in sys.stdlib_module_names or name == "pytest"):
            return None
        uses = sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))
        dotted = sum(isinstance(node, ast.Attribute) and ast.unparse(node.value) == name for node in ast.walk(tree))
        return f"import {name}" if uses == dotted else None


def _undefined(tree: ast.Module, path: str) -> dict[str, int]:
    found = (each for each in Checker(tree, path).messages if isinstance(each, UndefinedName))
    return {str(each.message_args[0]): each.lineno for each in found}


def _with_imports(content: bytes, tree: ast.Module, imports: set[str]) -> bytes:
    """Below the docstring and any `from __future__`."""
    top = 0
    for node in tree.body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not is_docstring and not (isinstance(node, ast.ImportFrom) and node.module == "__future__"):
            break
        top = node.end_lineno or top
    lines = content.splitlines(keepends=True)
    end = "\r\n" if b"\r\n" in content else "\n"
    added = "".join(statement + end for statement in sorted(imports, key=lambda text: (text[0] == "f", text)))
    return b"".join((*lines[:top], added.encode(), *lines[top:]))
