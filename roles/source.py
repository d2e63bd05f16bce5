"""Reads generated Python without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

from sandbox.workspace import Files

Function = ast.FunctionDef | ast.AsyncFunctionDef

SYNTAX = (3, 11)  # the oldest Python that Trivet runs on, and so the newest grammar that it can always read


def bare_path(path: str) -> str:
    """A path without the quotes, brackets and prefixes that models put around one."""
    path = path.strip("`'\"* \t\n")
    path = path[1:-1] if path[:1] + path[-1:] in ("[]", "<>") else path  # but [slug].tsx is a name
    return re.sub(r"^(\./|/work/)", "", path.replace("\\", "/"))


def syntax_error(path: str, content: bytes) -> str | None:
    try:
        if path.endswith(".py"):
            _parse(content)
    except SyntaxError as error:
        return f"{path}:{error.lineno}: not valid Python 3.11: {error.msg}\n{(error.text or '').rstrip()}".rstrip()
    except (ValueError, RecursionError, MemoryError) as error:
        return f"{path}: not valid Python: {error}"
    return None


def trees(files: Files) -> dict[str, ast.Module]:
    """The Python files that parse."""
    return {path: _parse(text) for path, text in files.items() if path.endswith(".py") and not syntax_error(path, text)}


def functions(scope: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Functions and methods, named as pytest names them: `f` and `Class::f`."""
    for node in scope.body:
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from functions(node, f"{prefix}{node.name}::")


def _parse(content: bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(content, feature_version=SYNTAX)
