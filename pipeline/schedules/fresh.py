"""Checks a project against the newest versions that its pyproject.toml allows."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from pipeline.check import check_project
from pipeline.report import Remark, Report
from pipeline.schedules.results import listed
from pipeline.settings import Settings
from sandbox.engine import Engine
from sandbox.images import base_image
from sandbox.threads import in_thread
from sandbox.workspace import Files, Workspace
from validation.imports import Dependencies, Environment, Resolver, declared
from validation.imports.declared import REQUIREMENTS_FILE
from validation.imports.requirements import plain


async def check_fresh(files: Files, settings: Settings, notify: Callable[[str], None]) -> Report:
    """As one would by hand: lock a copy of the project anew, and check that."""
    unpinned = {path: content for path, content in files.items() if not REQUIREMENTS_FILE.fullmatch(path)}
    newest = await _newest(unpinned, settings, notify)
    locks = {"requirements.txt": newest.requirements_txt, "requirements-test.txt": newest.test_requirements_txt}
    with tempfile.TemporaryDirectory(prefix="trivet-") as copy:
        relocked = unpinned | {path: text.encode() for path, text in locks.items()}
        await in_thread(Workspace(Path(copy), with_fixtures=True).restore, relocked)
        checked = await check_project(Path(copy), settings, notify)
    tally = f"{checked.tests.passed} of {checked.tests.counted} tests pass."
    return Report(
        verdict="pass" if checked.verdict.passed else "fail",
        score=checked.verdict.score,
        reasons=(tally, *checked.verdict.reasons, *map(str, newest.problems), _news(files, newest.versions)),
        threshold=settings.pass_threshold,
        tests=checked.tests,
        failing=tuple(Remark(id=case.id, why=f"{case.outcome}. {case.headline}") for case in checked.failing),
        uncounted=tuple(Remark(id=case.id, why=case.note) for case in checked.uncounted),
        strength=checked.strength,
    )


async def _newest(files: Files, settings: Settings, notify: Callable[[str], None]) -> Environment:
    resolver = Resolver(allow=settings.allow_package, deny=settings.deny_package)
    for lock in (resolver.index.cache / "locks").glob("*.json"):  # trusted for a day, so last night's would be used
        lock.unlink(missing_ok=True)
    async with Engine.connect() as engine:
        base = await base_image(engine, settings.base_image, notify)
        return await Dependencies(engine, base, resolver).for_existing(files)


def _news(files: Files, versions: Mapping[str, str]) -> str:
    stated = declared(files)
    pins = {
        requirement.name: clause.version
        for requirement in map(plain, (*stated.runtime, *stated.test))
        for clause in requirement.specifier
        if clause.operator == "=="
    }
    moved = [f"{name} {pin} to {versions[name]}" for name, pin in pins.items() if versions.get(name, pin) != pin]
    return f"Moved from the pinned versions: {listed(moved)}." if moved else "No pinned version has moved."
