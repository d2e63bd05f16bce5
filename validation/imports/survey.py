"""A project's imports, sorted into its own, Python's and other people's."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from sandbox.workspace import Files
from validation.imports.layout import Layout, is_test
from validation.imports.needs import DRIVERS, needs
from validation.imports.scan import ANY_STDLIB, Import, scan, stdlib, text_of
from validation.imports.table import shipped

HOUSEHOLD_NAME = 1000
"""Down to this rank, a name means the package even when some folder of the project has a namesake."""


@dataclass(frozen=True)
class Survey:
    local: list[Import]
    stdlib: list[Import]
    foreign: list[Import]
    """With paths as long as it takes to name a package: `from google.cloud import storage` is google.cloud.storage."""
    needs: dict[str, set[str]]
    """Packages that no import shows, by the file that needs them."""
    layout: Layout

    def loaded_by_tests(self, files: Files) -> set[str]:
        imports = defaultdict(list)
        for found in self.local:
            imports[found.path].append(found)
        loaded = {path for path in files if is_test(path)}
        pending = list(loaded)
        while pending:
            reached = {path for found in imports[pending.pop()] for path in self.layout.loads(found)} - loaded
            loaded |= reached
            pending += reached
        return loaded


def survey(files: Files, python: str | None, local: Collection[str] = ()) -> Survey:
    result = Survey([], [], [], {}, Layout(files, local))
    standard = stdlib(python)
    imports: list[Import] = []
    for path in sorted(files):
        if path.endswith(".py"):
            found_here, needed = _read(path, files[path], python)
            imports += found_here
            if needed:
                result.needs[path] = set(needed)
    tops = {found.top for found in imports}
    if not tops & {"sqlalchemy", "sqlmodel", "flask_sqlalchemy", "databases"}:
        for names in result.needs.values():
            names.difference_update(DRIVERS)
    # app/celery.py that says `import celery` shows that the name means the package.
    wrapped = {found.top for found in imports if found.path.endswith(f"/{found.top}.py")}
    for found in imports:
        namesake = not found.top or found.top in local or result.layout.mentions(found.top)
        if namesake and result.layout.owns(found):
            result.local.append(found)
        elif found.top in standard:
            result.stdlib.append(found)
        elif namesake and found.top not in wrapped and not _is_household_name(found):
            result.local.append(found)
        else:
            result.foreign.extend(_lengthened(found))
    return result


@lru_cache(maxsize=512)
def _read(path: str, content: bytes, python: str | None) -> tuple[list[Import], list[str]]:
    """Cached because most files are the same from one attempt to the next."""
    source = text_of(content)
    imports = scan(path, source, python)
    return imports, list(needs(source, {found.top for found in imports}, is_test(path)))


def _is_household_name(found: Import) -> bool:
    table = shipped()
    providers = (name for longer in _lengthened(found) for name in table.lookup(longer.module).providers)
    return any(table.ranks[name] <= HOUSEHOLD_NAME for name in providers)


def _lengthened(found: Import) -> Iterator[Import]:
    apart = [name for name in found.names if _stands_apart(found.module, name)]
    yield from (replace(found, module=f"{found.module}.{name}", names=()) for name in apart)
    if not apart:
        yield found
    elif rest := tuple(name for name in found.names if name not in apart):
        yield replace(found, names=rest)


@lru_cache(maxsize=4096)
def _stands_apart(module: str, name: str) -> bool:
    """Whether `from module import name` takes a package out of a namespace."""
    if module.partition(".")[0] in ANY_STDLIB:
        return False
    whole, part = shipped().lookup(module), shipped().lookup(f"{module}.{name}")
    if whole.namespace and whole.prefix == module:
        return name.islower() or not whole.providers
    return name.islower() and part.prefix == f"{module}.{name}" and part.providers != whole.providers
