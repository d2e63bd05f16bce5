"""Make validation/imports/table.tsv from public data. docs/imports.md says where each input comes from.

python scripts/make_import_table.py RANKS.tsv pigar-*.whl Contents-*.gz
"""

import argparse
import asyncio
import csv
import gzip
import re
import sqlite3
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from packaging.utils import canonicalize_name

from validation.imports.archives import module_of
from validation.imports.index import Index
from validation.imports.scan import ANY_STDLIB
from validation.imports.table import FORMAT, PATH, by_name, squash

CREDITS = """\
# Made by scripts/make_import_table.py; do not edit. Derived from PyPI's download ranks, pigar's database
# (Xiaochao Dong, BSD-3-Clause), Debian's Contents index (the Debian project) and the file lists of a few wheels.
"""
COMMON = 30
"""A top-level name that this many projects ship is mostly shipped by accident: `tests`, `docs`, `utils`."""
WHEELS = 0
"""How many wheels' file lists may be read from the index."""

Claims = dict[str, set[str]]
"""Import paths, or file paths, by project."""


def read_ranks(path: Path) -> dict[str, int]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = sorted(csv.DictReader(file, delimiter="\t"), key=lambda row: int(row["rank"]))
    return {name: rank for rank, name in enumerate(dict.fromkeys(canonicalize_name(r["name"]) for r in rows), 1)}


def read_pigar(wheel: Path, ranks: dict[str, int]) -> tuple[Claims, Counter[str]]:
    """Each ranked project's top-level names, and how many projects of any rank ship each name."""
    tops: Claims = defaultdict(set)
    shippers: Counter[str] = Counter()
    with zipfile.ZipFile(wheel) as archive, closing(sqlite3.connect(":memory:")) as database:
        image = bytearray(archive.read("pigar/.db.sqlite3"))
        image[18:20] = b"\1\1"  # A database in write-ahead mode cannot be opened from memory.
        database.deserialize(image)
        query = "SELECT d.name, t.name FROM distributions d JOIN top_level_module_names t ON distribution_id = d.id"
        for name, module in database.execute(query):
            shippers[module] += 1
            # pywin32 lists its modules with the folder that its .pth file adds.
            top = module.rpartition("\\")[2].replace("/", ".").partition(".")[0]
            if (project := canonicalize_name(name)) in ranks and top.isidentifier():
                tops[project].add(top)
    return tops, shippers


def read_debian(contents: Path, ranks: dict[str, int]) -> Iterator[tuple[str, set[str]]]:
    """The files of each ranked project that Debian packages."""
    packages: Claims = defaultdict(set)
    with gzip.open(contents, "rt", encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.startswith(site := "usr/lib/python3/dist-packages/"):
                path, owners = line.removeprefix(site).rsplit(maxsplit=1)
                for owner in owners.split(","):
                    packages[owner].add(path)
    for files in packages.values():
        metadata = (re.match(r"([^/]+?)(-\d[^/]*)?\.(dist|egg)-info(/|$)", path) for path in files)
        projects: set[str] = {canonicalize_name(match[1]) for match in metadata if match}
        shares = {projects.pop(): files} if len(projects) == 1 else split_bundle(files, projects)
        yield from ((project, share) for project, share in shares.items() if project in ranks)


def split_bundle(files: set[str], projects: set[str]) -> Claims:
    """Share out a package that holds many projects, such as python3-azure, by the folders named after them."""
    named = {squash(project): project for project in sorted(projects)}
    shares: Claims = defaultdict(set)
    for path in files:
        parts = path.removesuffix(".py").split("/")
        folders = (squash("".join(parts[:depth])) for depth in range(len(parts), 0, -1))
        if project := next((named[folder] for folder in folders if folder in named), None):
            shares[project].add(path)
    return shares


def prefixes(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:depth]) for depth in range(1, len(parts) + 1)]


def related(project: str, module: str) -> bool:
    return squash(module) in squash(project) or squash(project) in squash(module)


class Evidence:
    """What the file lists say: which projects have files under each dotted path, and which of them own it."""

    def __init__(self, files: Claims) -> None:
        self.under: dict[str, set[str]] = defaultdict(set)
        self.owners: dict[str, set[str]] = defaultdict(set)
        self.children: dict[str, set[str]] = defaultdict(set)
        for project, paths in files.items():
            for module in filter(None, map(module_of, paths)):
                self.owners[module].add(project)
                for prefix in prefixes(module):
                    self.under[prefix].add(project)
                    self.children[prefix.rpartition(".")[0]].add(prefix)

    def is_namespace(self, path: str, members: Iterable[str] = ()) -> bool:
        """Whether `path` is a folder that projects share, rather than one project's package."""
        below = self.children[path]
        if not self.owners[path]:
            loose_modules = any(self.owners[child] and not self.children[child] for child in below)
            return bool(below) and (len(self.under[path]) > 1 or not loose_modules)
        # Old-style namespaces have an __init__.py, but their projects are named after what is below it.
        lodgers = {p for child in below for p in self.under[child] if squash(p).startswith(squash(child))}
        landlord = any(related(project, path) and project not in lodgers for project in self.owners[path])
        return bool(lodgers) and not landlord

    def walk(self, path: str, shared: set[str]) -> Iterator[tuple[str, set[str], bool]]:
        """Each path worth a row, with its providers and whether it is a namespace."""
        namespace = path in shared or self.is_namespace(path)
        lodgers = len(self.under[path] - self.owners[path])
        if namespace:
            yield path, {p for p in self.owners[path] if squash(p) == squash(path) and "." in path}, True
        else:
            yield path, self.owners[path] or self.under[path], False
        for child in sorted(self.children[path]):
            if namespace or (lodgers and self.under[child] - self.owners[path]):
                yield from self.walk(child, shared)


async def read_wheels(projects: list[str]) -> Claims:
    index = Index.configured()
    listings = await asyncio.gather(*(index.paths(project) for project in projects))
    return {project: set(paths) for project, paths in zip(projects, listings, strict=True)}


def make(ranks: dict[str, int], tops: Claims, shippers: Counter[str], files: Claims) -> list[str]:
    members: Claims = defaultdict(set)
    for project, names in tops.items():
        for top in names:
            if related(project, top) and squash(project) != squash(top) and shippers[top] >= 3:
                members[top].add(project)
    evidence = Evidence(files)

    # A project that no source describes is nearly always a single module or a member of a namespace.
    blank = [project for project in ranks if project not in tops and project not in files]
    known = {top for names in tops.values() for top in names} | evidence.children[""]
    for project in blank:
        words = project.split("-")
        for top in {words[0], "_".join(words[:2]), "_".join(words[1:2])} - {"_".join(words), words[-1]}:
            if top in known and (evidence.is_namespace(top) or (not evidence.under[top] and shippers[top] < COMMON)):
                members[top].add(project)

    def is_root(top: str, project: str) -> bool:
        return squash(project).endswith(squash(top)) or squash(project) == squash(top) + "core"

    shared = {
        top
        for top, projects in members.items()
        if not evidence.under[top]
        and sum(squash(project).startswith(squash(top)) for project in projects) >= 5
        and not any(is_root(top, p) and top in tops.get(p, ()) for p in ranks if squash(top) in squash(p))
    }
    leaders = {min(members[top], key=ranks.__getitem__) for top in shared}
    files |= asyncio.run(read_wheels(sorted(leaders - files.keys(), key=ranks.__getitem__)[:WHEELS]))
    evidence = Evidence(files)

    providers: Claims = defaultdict(set)
    namespaces = set(shared)
    for top in sorted(evidence.children[""]):
        for path, projects, namespace in evidence.walk(top, set()):
            providers[path] |= projects
            (namespaces.add if namespace else namespaces.discard)(path)
    confirmed = {(project, path) for path, projects in providers.items() for project in projects}

    for project, names in tops.items():
        for top in names:
            if top not in namespaces or (squash(project) == squash(top) and shippers[top] < COMMON):
                providers[top].add(project)
    for top, projects in members.items():
        for project in projects:
            rest = squash(project).partition(squash(top))[2]
            if rest and (top in namespaces or project in blank or len(projects) >= 5):
                providers[by_name(top, rest)].add(project)
    for project in ranks:
        module = project.replace("-", "_")
        if (project in blank or not any(related(project, top) for top in tops.get(project, ()))) and (
            project not in files and module not in providers and module not in namespaces
        ):
            providers[module].add(project)

    def handicap(project: str, path: str) -> tuple[float, str]:
        """Rank, adjusted: a project is likelier the home of a module that bears its name, or that Debian saw in it."""
        kinship = 4 if squash(project) == squash(path) else 1 if related(project, path) else 0.3
        return ranks[project] / kinship / (4 if (project, path) in confirmed else 1), project

    rows = {path: ["*"] for path in namespaces}
    for path, projects in providers.items():
        if shippers[path] >= COMMON and path not in namespaces:
            projects = {p for p in projects if related(p, path) and ((p, path) in confirmed or ranks[p] <= 2000)}
            rows[path] = [] if projects else ["?"]
        rows.setdefault(path, []).extend(sorted(projects, key=lambda project: handicap(project, path)))

    def cell(value: str) -> str:
        return str(ranks.get(value, value))

    wanted = sorted(p for p, row in rows.items() if row and re.split("[.:]", p)[0] not in ANY_STDLIB)
    return [*ranks, "", *(f"{path}\t{' '.join(map(cell, rows[path]))}" for path in wanted)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", type=Path, help="projects by downloads: a TSV file with the columns rank and name")
    parser.add_argument("pigar", type=Path, help="pigar's wheel")
    parser.add_argument("contents", type=Path, nargs="+", help="Debian's Contents-*.gz files")
    arguments = parser.parse_args()
    ranks = read_ranks(arguments.ranks)
    files: Claims = defaultdict(set)
    for contents in arguments.contents:
        for project, paths in read_debian(contents, ranks):
            files[project] |= paths
    lines = make(ranks, *read_pigar(arguments.pigar, ranks), dict(files))
    PATH.write_text(f"{FORMAT}\n{CREDITS}" + "\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    print(f"{len(ranks):,} projects and {len(lines) - len(ranks) - 1:,} import paths in {PATH}")


if __name__ == "__main__":
    main()
