"""From requirements to exact versions, hashes and wheels, for amd64 and arm64 alike."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import BaseModel

from validation.imports.cache import DAY, Shelf
from validation.imports.index import Index
from validation.imports.memo import side_by_side
from validation.imports.problems import Problem, Rejected
from validation.imports.requirements import plain
from validation.imports.solver import Pin, Pins, Unsolvable, solve
from validation.imports.target import MACHINES, Target
from validation.imports.wheelhouse import Builder, Wheelhouse, sha256


class Lock(BaseModel, frozen=True):
    runtime: tuple[str, ...]
    test: tuple[str, ...]
    """The direct requirements that could be met."""
    problems: tuple[Problem, ...]
    versions: dict[str, str]
    wheels: dict[str, Path]
    runtime_names: tuple[str, ...]
    requirements_txt: str
    test_requirements_txt: str
    notes: tuple[str, ...]


class Locker:
    def __init__(
        self, index: Index, target: Target, builder: Builder, ceilings: Mapping[str, str], deny: Collection[str]
    ) -> None:
        self._index = index
        self._target = target
        self._wheelhouse = Wheelhouse(index, target, builder)
        self._ceilings: dict[str, str] = {canonicalize_name(name): ceilings[name] for name in sorted(ceilings)}
        self._deny = sorted(deny)

    async def lock(self, runtime: Sequence[str], test: Sequence[str]) -> Lock:
        """A sound lock is kept for a day, in which the same requirements ask nothing of the index."""
        shelf = Shelf(self._index.cache / "locks", Lock)
        key = (self._target, tuple(runtime), tuple(test), self._ceilings, self._deny)
        lock = shelf.get(key, DAY)
        if not lock or not all(wheel.is_file() for wheel in lock.wheels.values()):
            lock = await _Attempt(self._index, self._target, self._wheelhouse, self._ceilings, self._deny).lock(
                runtime, test
            )
            if not lock.problems:
                shelf.put(key, lock)
        return lock


class _Attempt:
    """One lock in the making, with the wheels that had to be built for it."""

    def __init__(
        self, index: Index, target: Target, wheelhouse: Wheelhouse, ceilings: Mapping[str, str], deny: Sequence[str]
    ) -> None:
        self._index = index
        self._target = target
        self._wheelhouse = wheelhouse
        self._ceilings = ceilings
        self._deny = deny
        self._built: dict[str, tuple[Path, Pin]] = {}
        self._tried: dict[str, Rejected | None] = {}
        self._notes: list[str] = []

    async def lock(self, runtime: Sequence[str], test: Sequence[str]) -> Lock:
        pins, problems = await self._solve_what_can_be([*runtime, *test])
        failed = {problem.subject for problem in problems}
        runtime, test = ([line for line in lines if line not in failed] for lines in (runtime, test))
        versions = {name: pin.version for name, pin in pins.items()}
        runtime_pins, test_pins = await side_by_side(*(self._portable(lines, versions) for lines in (runtime, test)))
        return Lock(
            runtime=tuple(runtime),
            test=tuple(test),
            problems=tuple(problems),
            versions=versions,
            wheels=dict(zip(pins, await self._fetch(pins), strict=True)),
            runtime_names=tuple(runtime_pins[self._target.machine]),
            requirements_txt=_render(runtime_pins),
            test_requirements_txt=_render(test_pins),
            notes=tuple(self._notes),
        )

    async def _solve_what_can_be(self, lines: list[str]) -> tuple[Pins, list[Problem]]:
        try:
            return await self._solve(lines), []
        except Rejected:
            pass
        # Adding one at a time shows which requirement to blame. Those without a version limit are the least to blame.
        kept: list[str] = []
        pins: Pins = {}
        problems = []
        for line in sorted(dict.fromkeys(lines), key=lambda line: (line != "pytest", bool(plain(line).specifier))):
            try:
                pins = await self._solve([*kept, line])
                kept.append(line)
            except Rejected as rejection:
                problems.append(rejection.about(line))
        return pins, problems

    async def _solve(self, lines: Sequence[str]) -> Pins:
        limits = [f"{name}<={version}" for name, version in self._ceilings.items()]
        while True:
            try:
                pins = await self._ask(self._target, lines, self._ceilings, limits)
                break
            except Unsolvable as error:
                if await self._build_any(error.without_wheels, lines):
                    continue
                if not limits:
                    raise
                limits = []  # They are still preferred, wherever they fit.
        if denied := [name for name in self._deny if name in pins]:
            raise Rejected("denied", f"It needs {', '.join(denied)}, which the user has denied. Do without it.")
        return pins

    async def _ask(
        self, target: Target, lines: Sequence[str], prefer: Mapping[str, str], limits: Sequence[str] = ()
    ) -> Pins:
        built = [wheel for wheel, _ in self._built.values()]
        pins = await solve(self._index, target, lines, prefer=prefer, limits=limits, built=built)
        return pins | {name: pin for name, (_, pin) in self._built.items() if _same(pins.get(name), pin)}

    async def _build_any(self, names: Sequence[str], lines: Sequence[str]) -> bool:
        """Whether there is a new wheel to try with."""
        for name in names:
            if failure := self._tried.get(name):
                raise failure
            if name in self._tried:
                continue
            if name in self._deny:
                raise Rejected("denied", f"It needs {name}, which the user has denied. Do without it.")
            self._tried[name] = None
            limit = SpecifierSet(",".join(str(r.specifier) for r in map(plain, lines) if r.name == name))
            ceiling = [limit & f"<={self._ceilings[name]}"] if name in self._ceilings else []
            if file := await self._wheelhouse.source(name, [*ceiling, limit]):
                try:
                    wheel = await self._wheelhouse.build(name, file, self._tools)
                except Rejected as rejection:
                    self._tried[name] = rejection
                    raise
                # The archive's hash serves whoever installs from the index; the wheel's, the offline build.
                hashes = frozenset(map(sha256, (wheel, await self._index.download(file))))
                self._built[name] = wheel, Pin(str(file.version), hashes)
                return True
        return False

    async def _tools(self, requirements: Sequence[str]) -> Sequence[Path]:
        return await self._fetch(await self._solve(requirements))

    async def _fetch(self, pins: Pins) -> list[Path]:
        async def fetch(name: str) -> Path:
            wheel, pin = self._built.get(name, (None, None))
            return wheel if wheel and pin == pins[name] else await self._wheelhouse.fetch(name, pins[name])

        return await side_by_side(*map(fetch, pins))

    async def _portable(self, lines: Sequence[str], versions: Mapping[str, str]) -> dict[str, Pins]:
        """What `lines` alone need on each machine, at the tested versions wherever those have wheels."""

        async def on(machine: str) -> Pins | None:
            try:
                return await self._ask(replace(self._target, machine=machine), lines, versions)
            except Unsolvable as error:
                if machine == self._target.machine:
                    raise
                culprits = ", ".join(error.without_wheels) or "one of the packages"
                self._notes.append(f"There is no {machine} wheel of {culprits}, so the project may not build there.")
                return None

        solutions = await side_by_side(*map(on, MACHINES))
        return {machine: pins for machine, pins in zip(MACHINES, solutions, strict=True) if pins is not None}


def _same(one: Pin | None, other: Pin) -> bool:
    return one is not None and one.version == other.version


def _render(by_machine: Mapping[str, Pins]) -> str:
    """A requirements file. A pin that the machines do not share carries a marker."""
    entries = []
    for name in sorted({name for pins in by_machine.values() for name in pins}):
        found = {machine: pins[name] for machine, pins in by_machine.items() if name in pins}
        shared = len(found) == len(by_machine) and len({pin.version for pin in found.values()}) == 1
        for machine, pin in list(found.items())[: 1 if shared else None]:
            # amd64 and arm64 have other names on Windows and macOS.
            spellings = "x86_64 AMD64" if machine == "x86_64" else "aarch64 arm64 ARM64"
            marker = "" if shared else f' ; platform_machine in "{spellings}"'
            hashes = sorted({h for other in found.values() if other.version == pin.version for h in other.hashes})
            entries.append(
                " \\\n    ".join([f"{name}=={pin.version}{marker}", *(f"--hash=sha256:{h}" for h in hashes)])
            )
    return "".join(f"{entry}\n" for entry in entries)
