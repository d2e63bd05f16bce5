"""The import check by itself, on any project."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stdlibs import KNOWN_VERSIONS

from pipeline.errors import BadInput
from pipeline.settings import Settings
from sandbox.threads import in_thread
from validation.imports import Resolver
from validation.imports.index import Index
from validation.imports.inventory import Inventory, inventory, read_sources


async def trace_imports(folder: Path, settings: Settings, python: str | None, *, offline: bool) -> Inventory:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Pass the folder that holds the project.")
    if python is not None and python not in KNOWN_VERSIONS:
        raise BadInput(f"Give a version of Python such as 3.12, not {python!r}.")
    resolver = Resolver(
        search=None if offline else settings.web_search(),
        allow=settings.allow_package,
        deny=settings.deny_package,
        index=Index.configured(offline=offline),
    )
    with _users_files():
        sources = await in_thread(read_sources, folder)
    return await inventory(resolver, sources, python)


def unresolved(found: Inventory) -> list[str]:
    return [item.module for item in found.imports if item.unresolved]


def write_requirements(folder: Path, found: Inventory) -> list[str]:
    """Returns the names of the files."""
    lists = {"requirements.txt": found.runtime} | ({"requirements-test.txt": found.test} if found.test else {})
    for name in lists:
        if (folder / name).exists():
            raise BadInput(f"{folder / name} exists, and is never overwritten. Move it away first.")
    for name, lines in lists.items():
        with _users_files(), (folder / name).open("x", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)
    return list(lists)


@contextmanager
def _users_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}.") from None
