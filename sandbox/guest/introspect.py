"""Reads installed packages: whether names exist, which real ones are nearest, and their signatures.

Standard input is {"confirm": [[module, name, by_attribute], ...]}, answered with a line of JSON each, or
{"describe": dotted, "cap": characters}, answered in text.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

MAX_SOURCES = 3000
SUGGESTIONS = 5


class Absent(Exception):
    def __init__(self, parent: str, name: str, detail: str = "") -> None:
        self.parent, self.name, self.detail = parent, name, detail


def load(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not error.name or not f"{module}.".startswith(f"{error.name}."):
            raise
        parent, _, name = error.name.rpartition(".")
        usual = re.fullmatch(r"No module named '[\w.]+'(; .* is not a package)?", str(error))
        raise Absent(parent, name, "" if usual else str(error)) from None


def step(owner: Any, path: str, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ImportError) as error:
        if getattr(error, "name", None) and isinstance(error, ModuleNotFoundError):
            raise
        # A package that has moved a name often says where to.
        detail = "" if re.search(r"has no attribute '?\w+'?$|^\w+$", str(error)) else str(error)
    if hasattr(owner, "__path__"):
        try:
            return load(f"{path}.{name}")
        except Absent as absent:
            detail = detail or absent.detail
    raise Absent(path, name, detail)


def reach(dotted: str) -> Any:
    path, *names = dotted.split(".")
    found = load(path)
    for name in names:
        found, path = step(found, path, name), f"{path}.{name}"
    return found


def confirm(module: str, names: str, by_attribute: bool) -> tuple[str | None, str]:
    try:
        found, path = load(module), module
        for name in filter(None, names.split(".")):
            if by_attribute and not isinstance(found, ModuleType):
                break  # An object may gain attributes as the program runs.
            found, path = step(found, path, name), f"{path}.{name}"
    except Absent as absent:
        sought = names if names and not by_attribute else absent.name
        return "unknown-name" if absent.parent else "missing", explain(absent, sought)
    except ImportError as error:
        return "unimportable", f"It is installed, but cannot be loaded: {error}"[:600]
    except (Exception, SystemExit):
        pass  # It exists, but wants what only the project can give it, such as Django's settings.
    return None, ""


def explain(absent: Absent, sought: str) -> str:
    if not absent.parent:
        return f"{absent.name} is not installed."
    sentences = [f"{absent.parent} has no {absent.name} in {release(absent.parent)}."]
    if names := nearest(absent, sought):
        sentences.append(f"Nearest real names: {', '.join(names)}.")
    if absent.detail:
        sentences.append(f"The package says: {absent.detail[:400]}")
    return " ".join(sentences)


def release(dotted: str) -> str:
    from importlib.metadata import distributions

    pattern = re.compile(rf"^{re.escape(dotted.partition('.')[0])}[/.]", re.M)
    holders = [found for found in distributions() if pattern.search(found.read_text("RECORD") or "")]
    return f"{holders[0].metadata['Name']} {holders[0].version}" if len(holders) == 1 else "the installed version"


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)}


def likeness(sought: str, name: str) -> float:
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(None, sought.lower(), name.lower())
    spelling = matcher.ratio() if matcher.quick_ratio() > 0.6 else 0
    shared = len(words(sought) & words(name)) / max(len(words(sought)), len(words(name)), 1)
    return max(spelling, 0.4 + 0.6 * shared if shared else 0) + 0.1 * (sought[0].isupper() == name[0].isupper())


def nearest(absent: Absent, sought: str) -> list[str]:
    """Real names like the one sought, from beside it and from anywhere else in the package."""
    hinted = set(re.findall(r"\w+", absent.detail))
    beside = {(absent.parent, name) for name in members(reach(absent.parent))}
    scores = {}
    for module, name in beside | set(defined(absent.parent.partition(".")[0], sought)):
        score = likeness(sought, name) + 0.15 * (module == absent.parent) + 0.5 * (name == sought)
        if score > 0.7:
            scores[module, name] = score + 0.3 * (name in hinted)
    chosen: dict[str, str] = {}
    for module, name in sorted(scores, key=lambda key: (-scores[key], key))[: SUGGESTIONS * 3]:
        parts = module.split(".")
        # The shortest path that leads to it is the public one.
        paths = [".".join([*parts[:depth], name]) for depth in range(1, len(parts) + 1)]
        if (real := attempt(paths[-1])) is not None and name not in chosen:
            chosen[name] = next(path for path in paths if attempt(path) is real or path == paths[-1])
    return [path for path in chosen.values() if "._" not in path][:SUGGESTIONS]


def attempt(dotted: str) -> Any:
    try:
        return reach(dotted)
    except (Exception, SystemExit):
        return None


def members(owner: Any) -> list[str]:
    import pkgutil

    names = [*dir(owner), *(module.name for module in pkgutil.iter_modules(getattr(owner, "__path__", [])))]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def defined(top: str, sought: str) -> Iterator[tuple[str, str]]:
    """Each module and public definition of a package, read as text: loading every module would be slow."""
    word = re.escape(sought)
    pattern = (
        rf"^(?:(?:class|def|async def) ([A-Za-z]\w*)|({word}) *[:=]|from \S+ import {word} as ({word})\b)".encode()
    )
    for folder in map(Path, getattr(sys.modules[top], "__path__", [])):
        for file in sorted(folder.rglob("*.py"), key=lambda file: len(file.parts))[:MAX_SOURCES]:
            parts = [top, *file.relative_to(folder).with_suffix("").parts]
            if not {"tests", "test", "conftest", "__main__", "examples", "_vendor"} & set(parts):
                module = ".".join(parts).removesuffix(".__init__")
                parent, _, leaf = module.rpartition(".")
                if parent and leaf[0].isalpha():
                    yield parent, leaf
                for groups in re.findall(pattern, file.read_bytes(), re.M):
                    yield module, b"".join(groups).decode()


def describe(dotted: str, cap: int) -> str:
    import inspect

    try:
        found = reach(dotted)
    except Absent as absent:
        return explain(absent, dotted.rpartition(".")[2])
    except (Exception, SystemExit) as error:
        return f"{dotted} cannot be loaded: {type(error).__name__}: {error}"[:cap]
    head = f"{signature(dotted, found, cap // 3)}  # {release(dotted)}"
    if not inspect.ismodule(found) and not inspect.isclass(found):
        return f"{head}\n{inspect.getdoc(found) or ''}"[: cap // 2]
    lines = [head, summary(found)]
    listed = {name: attempt(f"{dotted}.{name}") for name in offered(found)}
    # As much as fits: first with documentation, then with shorter signatures, then the names alone.
    for width, documented in ((400, True), (160, True), (80, False)):
        body = [
            f"  {signature(name, member, width)}" + (f"  # {doc}" if documented and (doc := summary(member)) else "")
            for name, member in listed.items()
        ]
        if len(text := "\n".join(filter(None, lines + body))) <= cap:
            return text
    text = "\n".join([*filter(None, lines), ", ".join(listed)])
    return text[: cap - 200].rpartition(", ")[0] + f", ...\n({len(listed)} names. Ask for one, as {dotted}.NAME.)"[:190]


def offered(owner: Any) -> list[str]:
    """What a module or a class means to offer, without what it merely imports or inherits from a framework."""
    if isinstance(owner, type):
        top = owner.__module__.partition(".")[0]
        bases = [base for base in owner.__mro__ if base.__module__.partition(".")[0] not in ("builtins", "pydantic")]
        names = (
            name for base in (owner.__mro__[:-1] if top == "pydantic" else bases or [owner]) for name in vars(base)
        )
        return [name for name in dict.fromkeys(names) if not name.startswith("_")]
    if exported := getattr(owner, "__all__", None):
        return [name for name in exported if not name.startswith("_")]
    top = owner.__name__.partition(".")[0]

    def origin(value: Any) -> str:
        return str(value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", top))

    return [name for name in dir(owner) if not name.startswith("_") and top in origin(getattr(owner, name, None))]


def signature(name: str, member: Any, width: int) -> str:
    import inspect
    import textwrap

    if not callable(member):
        plain = isinstance(member, (str, int, float))
        return f"{name} = {member!r}"[:width] if plain else f"{name}: {type(member).__name__}"
    kind = "class" if inspect.isclass(member) else "async def" if inspect.iscoroutinefunction(member) else "def"
    try:
        full = inspect.signature(member)
    except (TypeError, ValueError):
        return f"{kind} {name}(...)"
    bare = full.replace(parameters=[p.replace(annotation=p.empty) for p in full.parameters.values()])
    forms = [re.sub(r"\b(?:[a-z_]\w*\.)+(?=[A-Z])| at 0x\w+", "", str(form)) for form in (full, bare)]
    text = next((form for form in forms if len(form) <= width), None)
    names = ", ".join(str(p.replace(default=p.empty)) for p in bare.parameters.values())
    return f"{kind} {name}{text or '(' + textwrap.shorten(names, width, placeholder=' ...') + ')'}"


def summary(member: Any) -> str:
    import inspect

    documented = callable(member) or isinstance(member, (ModuleType, property))
    text = member.__doc__ if inspect.isclass(member) else inspect.getdoc(member)  # Not that of Exception or object.
    return str(text or "").strip().partition("\n")[0][:120] if documented else ""


def main() -> None:
    request = json.load(sys.stdin)
    warnings.simplefilter("ignore")
    # Packages print and write files as they load.
    with os.fdopen(os.dup(1), "w") as answers, tempfile.TemporaryDirectory() as scratch:
        os.dup2(2, 1)
        os.chdir(scratch)
        if "describe" in request:
            print(describe(request["describe"], request["cap"]), file=answers)
        for probe in request.get("confirm", []):
            kind, message = confirm(*probe)
            print(json.dumps({"kind": kind, "message": message}), file=answers, flush=True)
    os._exit(0)  # Without waiting for threads that a package has started.


if __name__ == "__main__":
    main()
