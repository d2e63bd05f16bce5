"""What the installed packages really offer, as seen from inside the sandbox."""

import ast
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from sandbox import guest
from sandbox.container import Container, Result
from sandbox.workspace import Files
from validation.imports.problems import Kind, Problem
from validation.imports.scan import Import, parse, text_of
from validation.imports.survey import survey

TIMEOUT = 120
MAX_SIGNATURES = 6000

Probe = tuple[str, str, bool]
"""A module, a dotted name below it or "", and whether the name is reached by attribute and not by import."""


class _Answer(BaseModel):
    kind: Kind | None
    message: str


async def confirm(
    box: Container, files: Files, python: str | None = None, local: Collection[str] = ()
) -> tuple[Problem, ...]:
    """A problem for each third-party module, and each name taken from one, that the box's packages do not have."""
    # Nearly every project has `import pytest`. It is always installed, and loading it would cost more than all else.
    foreign = survey(files, python, local).foreign
    imports = [found for found in foreign if found.use == "required" and (found.module != "pytest" or found.names)]
    uses: list[tuple[Probe, str, int]] = [
        ((found.module, name, False), found.path, found.line) for found in imports for name in found.names or [""]
    ]
    for path in dict.fromkeys(found.path for found in imports if not found.names):
        uses += _attributes(path, text_of(files[path]), [found for found in imports if found.path == path])
    # Imports first, since one may be what makes a submodule an attribute.
    answers = await _ask(box, sorted(dict.fromkeys(probe for probe, _, _ in uses), key=lambda probe: probe[2]))
    problems: dict[tuple[str, str], Problem] = {}
    for probe, path, line in uses:
        if (answer := answers.get(probe)) and answer.kind:
            subject = ".".join(filter(None, probe[:2]))
            problem = Problem(path=path, line=line, subject=subject, kind=answer.kind, message=answer.message)
            problems.setdefault((path, answer.message), problem)
    return tuple(problems.values())


async def signatures(box: Container, dotted: str) -> str:
    """The real signatures and first lines of documentation of an installed module, class or function."""
    dotted = dotted.strip().removesuffix("()").replace(":", ".")
    if not all(part.isidentifier() for part in dotted.split(".")):
        return f"{dotted[:100]!r} is not a dotted name. Give one such as httpx.Client or httpx.Client.get."
    result = await _introspect(box, {"describe": dotted, "cap": MAX_SIGNATURES})
    return result.stdout.strip() or f"{dotted} could not be read: {_ending(result)}."


async def _ask(box: Container, probes: Sequence[Probe]) -> dict[Probe, _Answer]:
    answers: dict[Probe, _Answer] = {}
    while probes:
        result = await _introspect(box, {"confirm": probes})
        with suppress(ValidationError):
            for probe, line in zip(probes, result.stdout.splitlines(), strict=False):
                answers[probe] = _Answer.model_validate_json(line)
        probes = [probe for probe in probes if probe not in answers]
        if probes:
            answers[probes[0]] = _Answer(kind="unimportable", message=f"It cannot be loaded: {_ending(result)}.")
            probes = [probe for probe in probes if probe[0].split(".")[0] != probes[0][0].split(".")[0]]
    return answers


async def _introspect(box: Container, request: dict[str, object]) -> Result:
    # -I keeps /work off sys.path, and the script leaves that folder before it loads anything.
    argv = ["python", "-I", "-X", "utf8", "-c", guest.source("introspect").decode()]
    return await box.exec(argv, stdin=json.dumps(request).encode(), timeout=TIMEOUT, cap=2**20)


def _ending(result: Result) -> str:
    return f"loading took over {TIMEOUT} s" if result.timed_out else f"Python ended with status {result.status}"


def _attributes(path: str, source: str, imports: Sequence[Import]) -> Iterator[tuple[Probe, str, int]]:
    """Uses such as `np.linalg.norm` after `import numpy as np`, where nothing suggests that they may not exist."""
    nodes = list(ast.walk(parse(source) or ast.Pass()))
    plain_imports = {found.module for found in imports if not found.names}
    bindings: dict[str, set[str]] = {}
    doubtful: set[str] = set()
    guarded: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    foreign = isinstance(node, ast.Import) and alias.name in plain_imports
                    bindings.setdefault(alias.asname or module, set()).add(module if foreign else "")
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                bindings.setdefault(name, set()).add("")
            case ast.Attribute(_, str(name), ast.Store()) | ast.Constant(str(name)):
                doubtful.add(name.rpartition(".")[2])  # Assigned, patched, or tested for with hasattr.
        guarded.update(inner for part in _unreliable(node) for inner in ast.walk(part))
    for node in nodes:
        if isinstance(node, ast.Attribute) and node not in guarded:
            root, *chain = ast.unparse(node).split(".")
            modules = bindings.get(root, {""})
            if len(modules) == 1 and "" not in modules and all(n.isidentifier() and n not in doubtful for n in chain):
                yield (min(modules), ".".join(chain), True), path, node.lineno


def _unreliable(node: ast.AST) -> list[ast.AST]:
    """The parts of a node that may never be evaluated, or are expected to fail."""
    match node:
        case ast.arg(annotation=ast.AST() as hint) | ast.AnnAssign(annotation=hint):
            return [hint]
        case ast.FunctionDef(returns=ast.AST() as hint) | ast.AsyncFunctionDef(returns=ast.AST() as hint):
            return [hint]
        case ast.Try(handlers=guards) | ast.With(items=guards):
            heads = (getattr(guard, "type", guard) for guard in guards)
            return [node] if any(head and "AttributeError" in ast.unparse(head) for head in heads) else []
        case ast.If(test) | ast.IfExp(test):
            condition = ast.unparse(test).lower()
            return [node] if any(word in condition for word in ("version", "platform", "type_checking")) else []
    return []
