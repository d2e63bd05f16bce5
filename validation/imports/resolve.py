"""From a project's files to the requirements that it has."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement

from sandbox.workspace import Files
from validation.imports.finder import Finder, Found
from validation.imports.index import Index
from validation.imports.layout import is_test
from validation.imports.memo import side_by_side
from validation.imports.needs import SERVERS, is_test_tool
from validation.imports.problems import IndexUnavailable, Problem, Rejected
from validation.imports.requirements import merged, plain
from validation.imports.scan import ANY_STDLIB, Import, stdlib
from validation.imports.search import Adviser, WebSearch
from validation.imports.survey import Survey, survey
from validation.imports.vetting import Vetter

Outcome = Found | Rejected | IndexUnavailable | None
"""None is for an import that the code can do without, and that nobody was asked about."""


@dataclass(frozen=True)
class Resolution:
    runtime: tuple[str, ...]
    test: tuple[str, ...]
    """What the tests need beside `runtime`."""
    problems: tuple[Problem, ...]


class Resolver:
    def __init__(
        self,
        *,
        search: WebSearch | None = None,
        adviser: Adviser | None = None,
        allow: Collection[str] = (),
        deny: Collection[str] = (),
        notify: Callable[[str], None] = lambda _: None,
        index: Index | None = None,
    ) -> None:
        self.index = index or Index.configured()
        self.vetter = Vetter(self.index, allow, deny)
        self._said: set[str] = set()
        self._notify = notify
        self._finder = Finder(self.vetter, search, adviser, self.notify)

    def notify(self, message: str) -> None:
        """Tell the user, once."""
        if message not in self._said:
            self._said.add(message)
            self._notify(message)

    async def ping(self) -> str:
        """The name of the index, if it answers."""
        await self.index.ping()
        return self.index.config.name

    async def resolve(
        self, files: Files, python: str, wanted: Sequence[str] = (), local: Collection[str] = ()
    ) -> Resolution:
        """`wanted` are requirements that somebody proposed. `local` are the project's modules that `files` lacks."""
        surveyed = survey(files, python, local)
        vetted = await side_by_side(*(self._vet(line, python, local) for line in dict.fromkeys(wanted)))
        accepted = [outcome for outcome in vetted if isinstance(outcome, Requirement)]
        outcomes = await self.trace(surveyed.foreign, python, {requirement.name for requirement in accepted})
        return self.conclude(surveyed, outcomes, accepted, [p for p in vetted if isinstance(p, Problem)])

    async def trace(
        self, imports: Sequence[Import], python: str | None, wanted: Collection[str]
    ) -> list[tuple[Import, Outcome]]:
        """Where each third-party import comes from. Look-ups run side by side, and one outage hides no other answer."""

        async def find(module: str, names: tuple[str, ...], required: bool) -> Outcome:
            try:
                if not required:
                    return self._finder.in_table(module, wanted)
                if (top := module.partition(".")[0]) not in ANY_STDLIB:
                    return await self._finder.find(module, names, wanted)
                advice = "Use what replaces it there, or require a package that provides it."
                gone = Rejected("missing", f"{top} is not in the standard library of Python {python}. {advice}")
                return await self._finder.among(module, names, wanted) or gone
            except (Rejected, IndexUnavailable) as error:
                return error if required else None

        keys = [(found.module, found.names, found.use == "required") for found in imports]
        distinct = list(dict.fromkeys(keys))
        outcomes = dict(zip(distinct, await side_by_side(*(find(*key) for key in distinct)), strict=True))
        return [(found, outcomes[key]) for found, key in zip(imports, keys, strict=True)]

    def conclude(
        self,
        surveyed: Survey,
        outcomes: Iterable[tuple[Import, Outcome]],
        wanted: Sequence[Requirement],
        problems: Sequence[Problem] = (),
    ) -> Resolution:
        """Raises `IndexUnavailable` if any of the outcomes is one."""
        users: dict[str, set[str]] = defaultdict(set)
        required: set[str] = set()
        rejections: dict[tuple[str, str], Problem] = {}
        for found, outcome in outcomes:
            if isinstance(outcome, IndexUnavailable):
                raise outcome
            if isinstance(outcome, Rejected):
                rejections.setdefault((found.path, found.module), outcome.about(found.module, found.path, found.line))
            elif isinstance(outcome, Found):
                users[outcome.distribution].add(found.path)
                if found.use == "required":
                    required.add(outcome.distribution)
        for path, names in surveyed.needs.items():
            for name in names - self.vetter.deny:
                users[name].add(path)
                required.add(name)

        named = {requirement.name for requirement in wanted}

        def for_tests(name: str) -> bool:
            return name not in SERVERS & named and (
                all(map(is_test, users[name])) if users[name] else is_test_tool(name)
            )

        requirements = [*wanted, *map(Requirement, required - named)]
        runtime = merged(requirement for requirement in requirements if not for_tests(requirement.name))
        test = merged([Requirement("pytest"), *(r for r in requirements if for_tests(r.name))])
        return Resolution(runtime, test, (*problems, *rejections.values()))

    async def _vet(self, line: str, python: str, local: Collection[str]) -> Requirement | Problem | None:
        try:
            requirement = plain(line)
            # Models list json and sqlite3 among their packages. Whatever has such a name on the index is not meant.
            if requirement.name.replace("-", "_") in {"python", *stdlib(python), *local}:
                return None
            await self.vetter.vet(requirement.name)
        except Rejected as rejection:
            return rejection.about(line)
        return requirement
