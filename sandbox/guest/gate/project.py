"""The project as it was handed in: which files are code, which are tests, and which tests they define."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path, PurePosixPath

ROOT = Path("/work")
SCRATCH = Path("/tmp/trivet-gate")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_TEST_FILE = re.compile(r"test.*\.py|.*_tests?\.py")
_TEST_FOLDER = re.compile(r"(.*/)?(unit_?)?tests?/|testing/")
_ASIDE = re.compile(
    r"(docs?|examples?|samples?|bench(marks?)?|scripts|tools|build|dist)/|(setup|noxfile)\.py$"
    r"|(.*/)?(\.[^/]+|_?vendor(ed)?|third_party|(test_?)?data|fixtures|templates?)/"
)


@dataclass(frozen=True)
class Definition:
    """A test as it stands in the source, whether or not pytest collects it."""

    path: str
    owner: str
    name: str
    cases: int

    @property
    def function(self) -> str:
        return f"{self.owner}::{self.name}" if self.owner else self.name


class Project:
    def __init__(self) -> None:
        self.content = {relative(str(path)): path.read_bytes() for path in sorted(ROOT.rglob("*")) if _is_python(path)}
        self._trees: dict[str, ast.Module] = {}
        self.tests = {path for path in self.content if self._is_test(path)}
        """Test files, their helpers and each conftest.py."""

    @property
    def sources(self) -> list[str]:
        return [path for path in self.content if path not in self.tests]

    @property
    def names(self) -> set[str]:
        """The top-level names under which the code can be imported."""
        tops = (re.sub(r"^(src|lib)/", "", path).partition("/")[0] for path in self.sources)
        return {top.removesuffix(".py") for top in tops}

    def text(self, path: str) -> str:
        with suppress(SyntaxError, UnicodeError):
            return decode_source(self.content[path])
        return ""

    def tree(self, path: str) -> ast.Module:
        """The parsed file, shared between callers. Syntax errors are for pytest to report, so they read as empty."""
        if path not in self._trees:
            try:
                self._trees[path] = ast.parse(self.content[path])
            except (SyntaxError, ValueError, RecursionError):
                self._trees[path] = ast.Module([], [])
        return self._trees[path]

    def definitions(self) -> list[Definition]:
        """Every test that a reader of the project would expect to run."""
        paths = (path for path in sorted(self.tests) if _is_named_as_test(path) and not is_aside(path))
        return [definition for path in paths for definition in self._defined_in(path)]

    def _is_test(self, path: str) -> bool:
        if _TEST_FOLDER.match(path) or PurePosixPath(path).name == "conftest.py":
            return True
        # A module such as ab_test.py or testbed.py may have a function test_x that is no test.
        checks = re.search(rb"assert|pytest|unittest", self.content[path]) or "/test_" in f"/{path}"
        return _is_named_as_test(path) and bool(checks) and any(self._defined_in(path))

    def _defined_in(self, path: str) -> Iterator[Definition]:
        for node in self.tree(path).body:
            owner, members = "", [node]
            if isinstance(node, ast.ClassDef) and _is_test_class(node):
                owner, members = node.name, node.body
            for member in members:
                if isinstance(member, FUNCTIONS) and member.name.startswith("test") and not is_fixture(member):
                    yield Definition(path, owner, member.name, _count_cases(member))


def relative(filename: str) -> str:
    """The project's path for a file name, or "" for a file from elsewhere."""
    path = PurePosixPath(filename)
    return str(path.relative_to(ROOT)) if path.is_relative_to(ROOT) else ""


def file_of(method: object) -> str:
    """The name of the file that defines a function, method or property, or ""."""
    function = getattr(method, "__func__", None) or getattr(method, "fget", None) or method
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


def is_aside(path: str) -> bool:
    """Whether a file only accompanies the product: documentation, examples, data, other people's code."""
    return bool(_ASIDE.match(path))


def is_fixture(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return any(name_of(decorator).endswith("fixture") for decorator in function.decorator_list)


def name_of(node: ast.AST) -> str:
    """The last name in `a`, `a.b` or `a.b(...)`."""
    if isinstance(node, ast.Call):
        return name_of(node.func)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def has_docstring(body: list[ast.stmt]) -> bool:
    return bool(body) and isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant)


def _is_python(path: Path) -> bool:
    if path.suffix not in ("", ".py") or not path.is_file():
        return False
    return path.suffix == ".py" or bool(re.match(rb"#!.*python", path.read_bytes()))


def _is_named_as_test(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(PurePosixPath(path).name))


def _is_test_class(node: ast.ClassDef) -> bool:
    return node.name.startswith("Test") or any(name_of(base).endswith("TestCase") for base in node.bases)


def _count_cases(function: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    """How many cases `parametrize` would make, as far as the source spells that out."""
    cases = 1
    for decorator in function.decorator_list:
        if isinstance(decorator, ast.Call) and name_of(decorator) == "parametrize" and len(decorator.args) > 1:
            values = decorator.args[1]
            if isinstance(values, (ast.List, ast.Tuple)):
                cases *= len(values.elts)
            elif isinstance(values, ast.Call) and name_of(values) == "range":
                with suppress(ValueError, TypeError, OverflowError):
                    cases *= len(range(*map(ast.literal_eval, values.args)))
    return min(max(cases, 1), 1000)
