"""From a third-party import to the project that provides it: the table, then the index, then search and the model."""

import asyncio
import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from validation.imports.cache import DAY, Shelf
from validation.imports.memo import Memo
from validation.imports.problems import IndexUnavailable, Rejected
from validation.imports.requirements import plain
from validation.imports.search import Adviser, Hit, SearchUnavailable, WebSearch, mentioned
from validation.imports.table import shipped
from validation.imports.vetting import Vetter, lookalike

MAX_CANDIDATES = 8


@dataclass(frozen=True)
class Found:
    distribution: str
    source: str
    """Who named it: table, requirements, index, search or model."""


class Finder:
    def __init__(
        self, vetter: Vetter, search: WebSearch | None, adviser: Adviser | None, notify: Callable[[str], None]
    ) -> None:
        self._vetter = vetter
        self._search = search
        self._adviser = adviser
        self._notify = notify
        self._hits: Memo[Sequence[Hit]] = Memo()
        self._advice: Memo[Sequence[str]] = Memo()

    def in_table(self, module: str, wanted: Collection[str]) -> Found | None:
        if providers := shipped().lookup(module).providers:
            # Where projects compete (cv2, psycopg2), installing two would mix their files.
            choice = next((name for name in providers if name in wanted), providers[0])
            self._vetter.permit(choice)
            return Found(choice, "table")
        return None

    async def among(self, module: str, names: Sequence[str], projects: Iterable[str]) -> Found | None:
        """The one of these projects, all accepted already, that holds the import."""
        ordered = sorted(projects)
        listings = await asyncio.gather(*map(self._vetter.modules, ordered))
        holders = (name for name, modules in zip(ordered, listings, strict=True) if _holds(modules, module, names))
        return next((Found(name, "requirements") for name in holders), None)

    async def find(self, module: str, names: Sequence[str], wanted: Collection[str]) -> Found:
        """Raise `Rejected` if there is no acceptable project, and `IndexUnavailable` if there is no telling."""
        table = shipped()
        entry = table.lookup(module)
        try:
            # A fork that the user has chosen takes the place of the popular project.
            found = await self.among(module, names, (name for name in wanted if name not in table.ranks))
        except IndexUnavailable:
            if not entry.providers:
                raise
            found = None
        if found := found or self.in_table(module, wanted):
            return found
        if entry.namespace and entry.prefix == module:
            raise Rejected("missing", f"This is a namespace that many packages share. {_members(module, module)}")
        if entry.generic:
            if found := await self.among(module, names, wanted):
                return found
            raise Rejected("missing", f"The project has no module {entry.prefix}. Create it, or correct the import.")
        root = ".".join(module.split(".")[: entry.prefix.count(".") + 1 + bool(entry.prefix)])
        return await self._beyond_table(module, names, root, wanted)

    async def _beyond_table(self, module: str, names: Sequence[str], root: str, wanted: Collection[str]) -> Found:
        shelf = Shelf(self._vetter.index.cache / "found", str)
        objections: list[Rejected] = []
        outage: SearchUnavailable | None = None

        async def choose(candidates: Iterable[str], source: str) -> Found | None:
            name = await self._first_acceptable(list(dict.fromkeys(candidates)), module, names, objections)
            if name and source in ("search", "model"):
                shelf.put(root, name)
            return Found(name, source) if name else None

        remembered = shelf.get(root, 30 * DAY)
        parent = shipped().lookup(module.partition(".")[0]).providers[:1]
        named = [*sorted(self._vetter.allow), *filter(None, [remembered]), *parent, *_variants(module, root, names)]
        if found := await choose(sorted(wanted), "requirements") or await choose(named, "index"):
            return found
        hits: Sequence[Hit] = ()
        if search := self._search:
            try:
                hits = await self._hits.get(
                    root, lambda: search.search(f"Python import {root} PyPI package pip install")
                )
            except SearchUnavailable as error:
                outage = error
                self._notify(str(error))
        if found := await choose(_names(mentioned(hits)), "search"):
            return found
        if adviser := self._adviser:
            advice = await self._advice.get((root, bool(hits)), lambda: adviser(module, hits))
            if found := await choose(_names(advice), "model"):
                return found
        if refusal := next((objection for objection in objections if objection.kind != "missing"), None):
            raise refusal
        raise outage or Rejected("missing", " ".join([*map(str, objections[:1]), _advice_on(root)]))

    async def _first_acceptable(
        self, candidates: list[str], module: str, names: Sequence[str], objections: list[Rejected]
    ) -> str | None:
        namesake = canonicalize_name(module.partition(".")[0]), canonicalize_name(module)

        async def judge(name: str) -> bool:
            if not (await self._vetter.index.page(name)).files:
                return False
            holds = _holds(await self._vetter.modules(name), module, names)
            if holds or name in namesake:
                await self._vetter.vet(name)
                if not holds:
                    raise Rejected("missing", f"The package {name} exists, but has no module {module}.")
            return holds

        outcomes = await asyncio.gather(*map(judge, candidates), return_exceptions=True)
        for name, outcome in zip(candidates, outcomes, strict=True):
            if isinstance(outcome, Rejected):
                objections.append(outcome)
            elif isinstance(outcome, BaseException):
                # A likelier candidate that could not be checked might have been the right one.
                raise outcome
            elif outcome:
                return name
        return None


def _holds(modules: frozenset[str], module: str, names: Sequence[str]) -> bool:
    return module in modules or (bool(names) and all(f"{module}.{name}" in modules for name in names))


def _variants(module: str, root: str, names: Sequence[str]) -> list[str]:
    """The names under which such a module is usually published."""
    base = canonicalize_name(root.strip("_"))
    words = canonicalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", root.strip("_")))
    deeper = [*module.split("."), *names[:1]][: root.count(".") + 2]
    variants = [base, words, "-".join(deeper)]
    if "." not in root:
        variants += [f"python-{base}", f"py{base}", f"{base}-python", f"{base}-py", f"django-{base}"]
    return _names(variants)


def _names(suggestions: Iterable[str]) -> list[str]:
    """The project names among what a stranger or a model wrote."""
    names: dict[str, None] = {}
    for suggestion in suggestions:
        with suppress(Rejected):
            names[plain(suggestion).name] = None
    return list(names)[:MAX_CANDIDATES]


def _members(namespace: str, written: str) -> str:
    paths = [path for path in shipped().members(namespace) if "._" not in path]
    nearest = difflib.get_close_matches(written, paths, n=4, cutoff=0)
    return f"Import a real part of it, such as {', '.join(nearest)}." if nearest else "Import a real part of it."


def _advice_on(root: str) -> str:
    lead = f"No package on the index is known to provide {root}, and the project has no such module."
    if "." in root:
        return f"{lead} {_members(root.rpartition('.')[0], root)}"
    if meant := lookalike(canonicalize_name(root)):
        return f"{lead} Did you mean the package {meant}?"
    return f"{lead} Use a well-known package or the standard library, or write the module."
