"""From a project's files to an image with its packages, and the lock to deliver."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from sandbox.engine import Engine
from sandbox.errors import BuildFailed
from sandbox.images import Image, with_packages
from sandbox.wheels import build_wheel
from sandbox.workspace import Files
from validation.imports.archives import provided, wheel_paths
from validation.imports.declared import Declared, declared
from validation.imports.finder import Found
from validation.imports.layout import is_test
from validation.imports.lock import Lock, Locker
from validation.imports.memo import Memo
from validation.imports.problems import Problem, beyond
from validation.imports.requirements import merged, plain
from validation.imports.resolve import Resolution, Resolver
from validation.imports.scan import Import
from validation.imports.survey import survey
from validation.imports.target import Target

_DECLARING = {"pyproject.toml", "setup.cfg", "setup.py", "requirements.txt"}


@dataclass(frozen=True)
class Environment:
    image: Image
    """The base with the run-time and the test packages installed."""
    problems: tuple[Problem, ...]
    runtime: tuple[str, ...]
    test: tuple[str, ...]
    """Direct requirements for pyproject.toml, each with a floor at the version that was tested."""
    versions: Mapping[str, str]
    requirements_txt: str
    test_requirements_txt: str
    """Pinned and hashed. Each installs by itself, and the two agree on every version."""
    wheels: tuple[Path, ...]
    """The run-time wheels for the image's platform."""


class Dependencies:
    def __init__(self, engine: Engine, base: Image, resolver: Resolver, ceilings: Mapping[str, str] = {}) -> None:
        """`ceilings` holds the highest version of each package, for as long as such versions can be had."""
        self._engine = engine
        self._base = base
        self._resolver = resolver
        target = Target(base.python_version, base.machine, base.libc, base.libc_version)
        builder = partial(build_wheel, engine, base)
        self._locker = Locker(resolver.index, target, builder, ceilings, resolver.vetter.deny)
        self._locks: Memo[Lock] = Memo()
        self._images: Memo[Image] = Memo()

    async def provide(self, files: Files, wanted: Sequence[str] = (), local: Collection[str] = ()) -> Environment:
        """Whatever of the files' imports and of `wanted` is valid, and a problem for each that is not."""
        return await self._environment(await self._resolver.resolve(files, self._base.python, wanted, local))

    async def for_existing(self, files: Files) -> Environment:
        """What somebody's project declares, taken on trust, and whatever else its tests turn out to load."""
        return await self._existing(files, declared(files))

    async def for_change(self, original: Files, files: Files, local: Collection[str]) -> Environment:
        """Only what the `original` declared is trusted. The problems are those that the change has brought."""
        before, stated = declared(original), declared(files)
        trusted = {plain(line).name for line in (*before.runtime, *before.test)}
        added = [line for line in (*stated.runtime, *stated.test) if plain(line).name not in trusted]
        refusals = (await self._resolver.resolve({}, self._base.python, added)).problems
        refused = {problem.subject for problem in refusals}
        runtime, test = (
            tuple(line for line in lines if line not in refused) for lines in (stated.runtime, stated.test)
        )
        known = {found.module for found in survey(original, self._base.python).foreign}
        environment = await self._existing(files, Declared(runtime, test, stated.problems + refusals), local, known)
        inherited = (await self.for_existing(original)).problems if environment.problems else ()
        return replace(environment, problems=beyond(environment.problems, inherited))

    async def _existing(
        self, files: Files, stated: Declared, local: Collection[str] = (), known: Collection[str] | None = None
    ) -> Environment:
        """An import that is not among the `known` ones is new: it is always installed, and must be declared."""
        test = merged(map(plain, [*stated.test, "pytest"]))
        lock = await self._lock(stated.runtime, test)
        installed, shipped = (
            provided(path for name in names for path in wheel_paths(lock.wheels[name]))
            for names in (lock.wheels, () if known is None else lock.runtime_names)
        )
        surveyed = survey(files, self._base.python, local)
        loaded = surveyed.loaded_by_tests(files)
        new = {found.module for found in surveyed.foreign if known is not None and found.module not in known}
        # An import inside a function may be for a feature that no test uses. If one does, that test will say so.
        lacking = [
            found
            for found in surveyed.foreign
            if (found.module in new or (found.path in loaded and (is_test(found.path) or not found.lazy)))
            # New code cannot lean on what only the tests bring with them.
            and not {found.module, found.top}
            & (shipped if found.module in new and not is_test(found.path) else installed)
        ]
        needs = {path: names - lock.versions.keys() for path, names in surveyed.needs.items() if is_test(path)}
        outcomes = await self._resolver.trace(lacking, self._base.python, [plain(line).name for line in lock.runtime])
        undeclared = [
            _undeclared(found, outcome)
            for found, outcome in outcomes
            if found.module in new and found.use == "required" and isinstance(outcome, Found) and _DECLARING & {*files}
        ]
        more = self._resolver.conclude(replace(surveyed, needs=needs), outcomes, [], (*stated.problems, *undeclared))
        runtime, test = (merged(map(plain, lines)) for lines in (stated.runtime + more.runtime, test + more.test))
        return await self._environment(Resolution(runtime, test, more.problems))

    async def _lock(self, runtime: tuple[str, ...], test: tuple[str, ...]) -> Lock:
        return await self._locks.get((runtime, test), lambda: self._locker.lock(runtime, test))

    async def _environment(self, resolution: Resolution) -> Environment:
        lock = await self._lock(resolution.runtime, resolution.test)
        for note in lock.notes:
            self._resolver.notify(note)
        wheels = tuple(lock.wheels[name] for name in sorted(lock.wheels))
        try:
            image = await self._images.get(wheels, lambda: with_packages(self._engine, self._base, wheels))
        except BuildFailed as error:
            if not resolution.runtime and resolution.test == ("pytest",):
                raise
            problem = Problem(subject=", ".join(lock.runtime + lock.test), kind="unbuildable", message=str(error))
            return await self._environment(Resolution((), ("pytest",), (*resolution.problems, problem)))
        return Environment(
            image=image,
            problems=resolution.problems + lock.problems,
            runtime=_floored(lock.runtime, lock.versions),
            test=_floored(lock.test, lock.versions),
            versions=lock.versions,
            requirements_txt=lock.requirements_txt,
            test_requirements_txt=lock.test_requirements_txt,
            wheels=tuple(lock.wheels[name] for name in lock.runtime_names),
        )


def _undeclared(found: Import, provider: Found) -> Problem:
    advice = "Do without it." if is_test(found.path) else "Add it where the project lists them."
    message = f"{provider.distribution} is not among the project's dependencies. {advice}"
    return Problem(path=found.path, line=found.line, subject=found.module, kind="undeclared", message=message)


def _floored(lines: Iterable[str], versions: Mapping[str, str]) -> tuple[str, ...]:
    requirements = list(map(plain, lines))
    for requirement in requirements:
        version = versions.get(requirement.name)
        exact = any(clause.operator == "==" and "*" not in clause.version for clause in requirement.specifier)
        if version and not exact and requirement.specifier.contains(version, prereleases=True):
            others = [str(clause) for clause in requirement.specifier if clause.operator not in (">", ">=")]
            requirement.specifier = SpecifierSet(",".join([f">={Version(version).public}", *others]))
    return tuple(map(str, requirements))
