"""Every import of a project on disk, with where it comes from."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sandbox.workspace import Files, is_clutter
from validation.imports.declared import declared
from validation.imports.finder import Found
from validation.imports.layout import is_test
from validation.imports.problems import Rejected
from validation.imports.requirements import plain
from validation.imports.resolve import Outcome, Resolver
from validation.imports.scan import Import, Use
from validation.imports.survey import survey

Status = Literal["resolved", "stdlib", "local", "missing", "suspicious", "unknown"]

_READ = re.compile(r"(\.py|^pyproject\.toml|^setup\.cfg|requirements.*\.(txt|in))$")
_COMPILED = (".pyx", ".so", ".pyd")
_SETTLED = ("resolved", "stdlib", "local")


@dataclass(frozen=True)
class Item:
    module: str
    status: Status
    distribution: str | None
    source: str | None
    use: Use
    scope: Literal["runtime", "test"]
    path: str
    line: int
    message: str

    @property
    def unresolved(self) -> bool:
        """Code can do without an optional or type-only import."""
        return self.status not in _SETTLED and self.use == "required"


@dataclass(frozen=True)
class Inventory:
    imports: tuple[Item, ...]
    runtime: tuple[str, ...]
    test: tuple[str, ...]


def read_sources(root: Path) -> Files:
    """Only what bears on imports, so that a project may hold any amount of data."""
    files = {}
    for parent, folders, names in os.walk(root):
        here = Path(parent)
        folders[:] = [name for name in folders if not _is_installed_or_hidden(here / name)]
        prefix = "" if here == root else f"{here.relative_to(root).as_posix()}/"
        for name in names:
            if name.endswith(_COMPILED):
                files[prefix + name] = b""
            elif _READ.search(prefix + name) and (path := here / name).is_file():
                files[prefix + name] = path.read_bytes()
    return files


def _is_installed_or_hidden(folder: Path) -> bool:
    environment = any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return environment or folder.name.startswith(".") or folder.name == "site-packages" or is_clutter(folder.name)


async def inventory(resolver: Resolver, files: Files, python: str | None = None) -> Inventory:
    """Without `python`, a module of any Python 3's standard library counts as standard."""
    surveyed = survey(files, python)
    stated = declared(files)
    wanted = [plain(line) for line in (*stated.runtime, *stated.test) if plain(line).name not in resolver.vetter.deny]
    everything = [replace(found, use="required") if found.use != "required" else found for found in surveyed.foreign]
    traced = await resolver.trace(everything, python, {requirement.name for requirement in wanted})
    outcomes = [(found, outcome) for found, (_, outcome) in zip(surveyed.foreign, traced, strict=True)]

    groups: dict[str, list[tuple[Import, Status, Outcome]]] = {}
    for found, outcome in outcomes:
        groups.setdefault(found.module, []).append((found, _status(outcome), outcome))
    for found in surveyed.stdlib:
        groups.setdefault(found.module, []).append((found, "stdlib", None))
    for found in surveyed.local:
        groups.setdefault(found.module, []).append((found, "local", None))

    settled = [(found, outcome) for found, outcome in outcomes if isinstance(outcome, Found)]
    resolution = resolver.conclude(surveyed, settled, wanted)
    tests = set(filter(is_test, files))
    items = tuple(_item(groups[module], tests) for module in sorted(groups))
    return Inventory(items, resolution.runtime, resolution.test if tests else ())


def _status(outcome: Outcome) -> Status:
    if isinstance(outcome, Rejected):
        return "missing" if outcome.kind == "missing" else "suspicious"
    return "resolved" if isinstance(outcome, Found) else "unknown"


def _item(uses: Iterable[tuple[Import, Status, Outcome]], tests: set[str]) -> Item:
    """One item for all the uses of a module: that of the use which matters most."""
    found, status, outcome = min(uses, key=lambda u: (u[0].use != "required", u[1] in _SETTLED, u[0].path in tests))
    distribution, source = (outcome.distribution, outcome.source) if isinstance(outcome, Found) else (None, None)
    message = str(outcome) if isinstance(outcome, Exception) else ""
    scope: Literal["runtime", "test"] = "test" if found.path in tests else "runtime"
    return Item(found.module, status, distribution, source, found.use, scope, found.path, found.line, message)
