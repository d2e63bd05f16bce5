"""Requirement lines. Only what `plain` gives back ever reaches a resolver on the host."""

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from validation.imports.problems import Rejected

# Installers take a name with one of these endings for a file.
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|egg|gz|bz2|xz|zst|lz|lzma|txt|toml)$", re.I)


def plain(line: str) -> Requirement:
    """A `name[extras]specifier; marker` line, normalized. A URL, a path or an option would run code on the host."""
    try:
        requirement = Requirement(line.strip())
    except InvalidRequirement:
        requirement = None
    if (
        requirement is None
        or requirement.url
        or not line.strip().isprintable()
        or any(specifier.operator == "===" for specifier in requirement.specifier)
        or _ARCHIVE.search(requirement.name)
    ):
        raise Rejected(
            "refused", "Only a package's name is accepted, as in `httpx[http2]>=0.27`: no URL, path or option."
        )
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def merged(requirements: Iterable[Requirement]) -> tuple[str, ...]:
    """One line for each project and marker, in order of name."""
    lines: dict[tuple[str, str], Requirement] = {}
    for requirement in requirements:
        line = lines.setdefault((requirement.name, str(requirement.marker)), Requirement(str(requirement)))
        line.extras |= requirement.extras
        line.specifier &= requirement.specifier
    return tuple(str(lines[key]) for key in sorted(lines))
