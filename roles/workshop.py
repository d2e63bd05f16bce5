"""Where the roles work: one set of packages for the run, and for each role a folder and a warm container."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import Image
from sandbox.workspace import NO_FILES, NOTHING, Files, Withheld, Workspace, differing
from validation.imports import Dependencies, Environment, Problem, Resolver, beyond, confirm, declared


class Workshop:
    def __init__(
        self,
        root: Path,
        engine: Engine,
        base: Image,
        resolver: Resolver,
        ceilings: Mapping[str, str],
        stack: AsyncExitStack,
        original: Files = NO_FILES,
        ignored: Withheld = NOTHING,
    ) -> None:
        """Containers last until `stack` closes. `original` is the project that is being changed, if any.

        No desk takes in a new file that it has `ignored`, such as the log of a command.
        """
        self.root, self.engine, self.base, self.stack = root, engine, base, stack
        self.original, self._ignored = original, ignored
        self._resolver = resolver
        self._dependencies = Dependencies(engine, base, resolver, ceilings)
        self._wanted: Sequence[str] | None = None  # until there is a spec, whatever a project's files declare
        self.local: Sequence[str] = ()
        self.confirmed: set[tuple[str, bytes]] = set()  # an image, and a file whose imports all hold in it

    async def vet(self, wanted: Sequence[str]) -> tuple[Problem, ...]:
        return (await self._resolver.resolve({}, self.base.python, wanted)).problems

    def stock(self, local: Sequence[str], wanted: Sequence[str]) -> None:
        """From now on, environments are for this project and hold the packages that it wants."""
        self.local, self._wanted = local, wanted

    async def environment(self, files: Files) -> Environment:
        if self.original:
            return await self._dependencies.for_change(self.original, files, self.local)
        if (wanted := self._wanted) is None:
            stated = declared(files)
            wanted = (*stated.runtime, *stated.test)
        return await self._dependencies.provide(files, wanted, self.local)

    def desk(self, name: str, given: Files = NO_FILES) -> "Desk":
        desk = Desk(self, Workspace(self.root / name, withheld=lambda path: path not in given and self._ignored(path)))
        desk.lay(given, given)
        return desk


class Desk:
    def __init__(self, workshop: Workshop, workspace: Workspace) -> None:
        self.workshop, self.workspace = workshop, workspace
        self._boxes: dict[str, Container] = {}
        self._starting = asyncio.Lock()
        self.given: Files = {}  # the work of others: the user's, or a teammate's

    def lay(self, files: Files, given: Files) -> None:
        self.workspace.restore(files)
        self.given = given

    def own(self) -> Files:
        return differing(self.workspace.snapshot(), self.given)

    async def container(self, files: Files) -> Container:
        """A container with the packages that `files` need, which no other desk uses."""
        image = (await self.workshop.environment(files)).image
        async with self._starting:
            if image.ref not in self._boxes or not self._boxes[image.ref].is_alive:
                starting = Container.start(self.workshop.engine, image)
                self._boxes[image.ref] = await self.workshop.stack.enter_async_context(starting)
        return self._boxes[image.ref]

    async def import_problems(self, files: Files) -> tuple[Problem, ...]:
        workshop = self.workshop
        environment = await workshop.environment(files)
        versions = {(environment.image.ref, content) for content in files.values()}
        if environment.problems or versions <= workshop.confirmed:
            return environment.problems
        box = await self.container(files)
        problems = await confirm(box, files, workshop.base.python, workshop.local)
        if problems and workshop.original:
            problems = beyond(problems, await confirm(box, workshop.original, workshop.base.python, workshop.local))
        if not problems:
            workshop.confirmed |= versions
        return problems
