"""Whether a project may be installed. That a name exists on the index proves little: anyone can register one."""

import math
import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from packaging.utils import canonicalize_name

from validation.imports.archives import provided
from validation.imports.index import Index
from validation.imports.needs import is_needed_by_popular
from validation.imports.problems import Rejected
from validation.imports.table import shipped, squash

MIN_AGE = timedelta(days=90)
IMITATED = 5000
"""How far down the download ranks a name is still worth imitating."""


class Vetter:
    def __init__(self, index: Index, allow: Collection[str], deny: Collection[str]) -> None:
        self.index = index
        self.allow: frozenset[str] = frozenset(map(canonicalize_name, allow))
        self.deny: frozenset[str] = frozenset(map(canonicalize_name, deny))

    def permit(self, name: str) -> None:
        if name in self.deny:
            raise Rejected("denied", f"The user has denied the package {name}. Do without it.")

    async def vet(self, name: str) -> None:
        """Raise `Rejected` unless the project exists and is established, or the user vouches for it."""
        self.permit(name)
        table = shipped()
        if name not in self.allow and (meant := _mistaken_for(name)):
            raise _suspicious(name, f"is seldom what `import {name.replace('-', '_')}` means", meant)
        if name in table.ranks:
            return
        page = await self.index.page(name)
        if not page.files:
            hint = f"Did you mean {meant}?" if (meant := lookalike(name)) else "Use a well-known package instead."
            raise Rejected("missing", f"There is no package named {name} on the index. {hint}")
        if name in self.allow or is_needed_by_popular(name):
            return
        if meant := lookalike(name):
            raise _suspicious(name, f"is a near-miss of the popular {meant}", meant)
        if not page.latest() or page.status.get("status") == "quarantined":
            raise _suspicious(name, "has been yanked or quarantined")
        born = min((file.uploaded for file in page.files if file.uploaded), default=None)
        if born is None:
            raise _suspicious(name, "is little known, and the index does not say how old it is")
        if (age := datetime.now(UTC) - born) < MIN_AGE:
            raise _suspicious(name, f"is little known and only {max(age.days, 0)} day(s) old")
        modules = await self.modules(name)
        if not modules:
            raise _suspicious(name, "holds no code")
        for top in sorted(module for module in modules if "." not in module):
            entry = table.lookup(top)
            if entry.providers and not entry.namespace and table.ranks[entry.providers[0]] <= IMITATED:
                raise _suspicious(name, f"ships its own `{top}`, a module of {entry.providers[0]}", entry.providers[0])

    async def modules(self, name: str) -> frozenset[str]:
        return provided(await self.index.paths(name))


def _suspicious(name: str, reason: str, instead: str = "a well-known package or the standard library") -> Rejected:
    message = f"The package {name} {reason}, so it is not installed. Use {instead} instead; only the user can allow it."
    return Rejected("suspicious", message)


def _mistaken_for(name: str) -> str | None:
    """The project that is meant when a module's name is given as a package's: pyjwt for jwt, pillow for PIL."""
    table = shipped()
    module = name.replace("-", "_")
    for spelling in (module, module.upper(), module.capitalize()):
        if providers := table.lookup(spelling).providers:
            best = providers[0]
            rank = table.ranks.get(name, math.inf)
            # A fork of like standing is a fair choice, and so is a well-known project that has no such module at all.
            decoy = rank > 4 * table.ranks[best] if name in providers else rank > IMITATED
            return best if decoy else None
    return None


def lookalike(name: str) -> str | None:
    """The popular project whose name differs from this one by a slip of the hand or by decoration."""
    bare = squash(name)
    undecorated = squash(re.sub(r"^(python3?|py)-|-(python|py|lib|dev)$|-?v?\d+$", "", name))
    for project in shipped().projects[:IMITATED]:
        popular = squash(project)
        slips = 0 if len(popular) < 5 else 1 if len(popular) < 12 else 2
        if project != name and (undecorated == popular or _within(bare, popular, slips)):
            return project
    return None


def _within(one: str, other: str, slips: int) -> bool:
    """Whether so many letters added, dropped, changed or swapped make one word the other."""
    if abs(len(one) - len(other)) > slips:
        return False
    if one == other or not slips:
        return one == other
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*rest, slips - 1) for rest in rests)
