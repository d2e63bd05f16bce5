"""The imports of a source file, and under what conditions each one runs."""

import ast
import operator
import re
import sys
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import decode_source
from typing import Any, Literal

import stdlibs

ANY_STDLIB = stdlibs.module_names | {"__main__"}

Use = Literal["required", "optional", "typing"]

_KEYWORD = re.compile(r"import\b")
_BEFORE_KEYWORD = re.compile(r"(.*[;:])?\s*(from\b[\w. \t]*|[\w.]*\s+)?")
_NEXT_STATEMENT = re.compile(r"\n(?=[\w@])(?!(else|elif|except|finally)\b)")
_STATEMENT = re.compile(r"^([ \t]*)(from[ \t]+[\w.]+[ \t]+import[ \t]*\([^)]*\)|(?:from|import)[ \t](?:\\\n|.)*)", re.M)
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


@dataclass(frozen=True, slots=True)
class Import:
    path: str
    line: int
    module: str
    """As written, so a relative import starts with a dot."""
    names: tuple[str, ...] = ()
    use: Use = "required"
    lazy: bool = False
    """Inside a function, so loading the file does not run it."""

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


def stdlib(python: str | None) -> frozenset[str]:
    """The standard library of one version of Python, or of any Python 3."""
    return stdlibs.stdlib_module_names(python) | {"__main__"} if python in stdlibs.KNOWN_VERSIONS else ANY_STDLIB


def text_of(content: bytes) -> str:
    """Source as Python reads it. What Python cannot read is empty here; running it will say why."""
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        return ""


def parse(source: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
    return None


def scan(path: str, source: str, python: str | None = None) -> list[Import]:
    lines, end = _likely_lines(source)
    if not lines:
        return []
    # Parsing is nearly all of the cost, and most files have their last import near the top.
    cut = _NEXT_STATEMENT.search(source, end)
    tree = (parse(source[: cut.start()]) if cut else None) or parse(source)
    context = Import(path, 0, "")
    return list(_Walker(python, lines).block(tree.body, context) if tree else _salvage(source, context))


def _likely_lines(source: str) -> tuple[list[int], int]:
    """Every line with an import's keyword (and some that only look so), and the offset of the last."""
    lines, line, offset = [], 1, 0
    for match in _KEYWORD.finditer(source):
        start = match.start()
        if _BEFORE_KEYWORD.fullmatch(source, source.rfind("\n", 0, start) + 1, start):
            line, offset = line + source.count("\n", offset, start), start
            lines.append(line)
    return lines, offset


def _salvage(source: str, context: Import) -> Iterator[Import]:
    """Statement by statement, for a file that is broken or written for a newer Python than the host's."""
    line, position = 1, 0
    for match in _STATEMENT.finditer(source):
        line, position = line + source.count("\n", position, match.start()), match.start()
        if tree := parse(match[2]):
            # What guards an indented import is unknown, and it may be a line of a docstring.
            above = source[max(0, position - 400) : position]
            guarded = match[1] and re.search(r"(try|TYPE_CHECKING|Error):\n([ \t]+(from|import) .*\n)*$", above)
            here = replace(context, use="optional" if guarded else "required", lazy=bool(match[1]))
            yield from (
                replace(found, line=line) for found in _Walker(None, _likely_lines(match[2])[0]).block(tree.body, here)
            )


@dataclass(frozen=True)
class _Walker:
    """Visits only the statements that span one of `lines`."""

    python: str | None
    lines: Sequence[int]

    def block(self, body: Sequence[ast.AST], context: Import) -> Iterator[Import]:
        for node in body:
            if isinstance(node, ast.stmt) and node.end_lineno:
                following = bisect_left(self.lines, node.lineno)
                if following == len(self.lines) or self.lines[following] > node.end_lineno:
                    continue
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield Import(context.path, node.lineno, alias.name, (), context.use, context.lazy)
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                names = tuple(alias.name for alias in node.names if alias.name != "*")
                yield Import(context.path, node.lineno, module, names, context.use, context.lazy)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield from self.block(node.body, replace(context, lazy=True))
            elif isinstance(node, ast.If):
                yield from self._branches(node, context)
            elif isinstance(node, ast.Try | ast.TryStar):
                yield from self._attempt(node, context)
            elif isinstance(node, ast.With) and _suppresses(node):
                yield from self.block(node.body, _weaken(context, "optional"))
            else:
                for field in ("body", "orelse", "cases"):
                    yield from self.block(getattr(node, field, ()), context)

    def _branches(self, node: ast.If, context: Import) -> Iterator[Import]:
        typing = getattr(node.test, "id", getattr(node.test, "attr", "")) == "TYPE_CHECKING"
        holds = False if typing else self._holds(node.test)
        skipped = _weaken(context, "typing" if typing else "optional")
        yield from self.block(node.body, skipped if holds is False else context)
        yield from self.block(node.orelse, skipped if holds else context)

    def _holds(self, test: ast.expr) -> bool | None:
        """The outcome in the sandbox of a test of the Python version or the platform; None for any other test."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (holds := self._holds(operand)) is None else not holds
            case ast.BoolOp(op, values):
                outcomes, decisive = {self._holds(value) for value in values}, isinstance(op, ast.Or)
                return decisive if decisive in outcomes else None if None in outcomes else not decisive
            case ast.Call(ast.Attribute(ast.Attribute(_, "platform"), "startswith"), [ast.Constant(str(prefix))]):
                return "linux".startswith(prefix)
            case ast.Compare(left, [op], [ast.Constant() | ast.Tuple() as right]):
                version = tuple(map(int, self.python.split("."))) if self.python else sys.version_info[:2]
                facts = {"sys.platform": "linux", "os.name": "posix", "platform.system()": "Linux"}
                facts_of_version = {"": (*version, 99), "[:2]": version, "[0]": 3, ".major": 3}
                known = facts | {f"sys.version_info{part}": value for part, value in facts_of_version.items()}
                with suppress(KeyError, TypeError, ValueError):
                    return _COMPARISONS[type(op)](known[ast.unparse(left)], ast.literal_eval(right))
        return None

    def _attempt(self, node: ast.Try | ast.TryStar, context: Import) -> Iterator[Import]:
        only_imports = all(isinstance(step, ast.Import | ast.ImportFrom | ast.Assign) for step in node.body)
        excused = any(_excuses(handler, only_imports) for handler in node.handlers)
        attempted = list(self.block(node.body, _weaken(context, "optional") if excused else context))
        yield from attempted
        # Optional packages are not installed, so a fallback is needed unless the first choice comes with Python.
        unneeded = excused and all(not found.top or found.top in stdlib(self.python) for found in attempted)
        yield from self.block(node.handlers, _weaken(context, "optional") if unneeded else context)
        yield from self.block(node.orelse, _weaken(context, "optional") if excused else context)
        yield from self.block(node.finalbody, context)


def _weaken(context: Import, use: Use) -> Import:
    return replace(context, use=use) if context.use == "required" else context


def _suppresses(node: ast.With) -> bool:
    calls = (ast.unparse(item.context_expr) for item in node.items if isinstance(item.context_expr, ast.Call))
    return any(re.search(r"(suppress|raises)\(.*(ImportError|ModuleNotFoundError)", call) for call in calls)


def _excuses(handler: ast.ExceptHandler, only_imports: bool) -> bool:
    """Whether the program goes on when an import fails. A catch-all around real work is not meant for imports."""
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    meant = re.search(r"\b(ImportError|ModuleNotFoundError)\b", caught) or (only_imports and "Exception" in caught)
    return bool(meant) and not re.match(r"raise\b|(sys\.)?exit\(|pytest\.skip\(", ast.unparse(handler.body[-1]))
