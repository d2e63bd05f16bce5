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
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from packaging.utils import canonicalize_name

from validation.imports.archives import module_of
from validation.imports.index import Index
from validation.imports.scan import ANY_STDLIB
from validation.imports.table import FORMAT, PATH, by_name, squash

CREDITS = """\
# Made by scripts/make_import_table.py; do not edit. Derived from PyPI's download ranks, pigar's database
# (damnever, BSD-3-Clause), Debian's Contents index (the Debian project) and the file lists of a few wheels."""
COMMON = 30
"""A top-level name is generic when this many projects ship it, most of them by accident: `tests`, `docs`, `utils`."""
FAMILY = 5
"""How many projects must be named after a top-level name for it to be taken for a namespace."""
WHEELS = 12
"""How many wheels' file lists may be read from the index."""

Claims = dict[str, set[str]]
"""Import paths, or file paths, by project."""


def read_ranks(path: Path) -> dict[str, int]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = sorted(csv.DictReader(file, delimiter="\t"), key=lambda row: int(row["rank"]))
    return {name: rank for rank, name in enumerate(dict.fromkeys(canonicalize_name(r["name"]) for r in rows), 1)}


def read_pigar(wheel: Path, ranks: dict[str, int]) -> tuple[Claims, set[str]]:
    """Each ranked project's top-level names, and the generic names."""
    tops: Claims = defaultdict(set)
    shippers: Counter[str] = Counter()
    on_purpose: Counter[str] = Counter()
    with zipfile.ZipFile(wheel) as archive, closing(sqlite3.connect(":memory:")) as database:
        image = bytearray(archive.read("pigar/.db.sqlite3"))
        image[18:20] = b"\1\1"  # A database in write-ahead mode cannot be opened from memory.
        database.deserialize(image)
        query = "SELECT d.name, t.name FROM distributions d JOIN top_level_module_names t ON distribution_id = d.id"
        for name, module in database.execute(query):
            shippers[module] += 1
            on_purpose[module] += squash(module) in squash(name)
            # pywin32 lists its modules with the folder that its .pth file adds.
            top = module.rpartition("\\")[2].replace("/", ".").partition(".")[0]
            if (project := canonicalize_name(name)) in ranks and top.isidentifier():
                tops[project].add(top)
    return tops, {m for m, n in shippers.items() if n >= COMMON and on_purpose[m] < n * 0.4 and m.isidentifier()}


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


def related(project: str, module: str) -> bool:
    return squash(module) in squash(project) or squash(project) in squash(module)


def named_after(project: str, path: str) -> bool:
    return f"{project}-".startswith(f"{canonicalize_name(path)}-")


def words_after(project: str, top: str) -> list[str]:
    return f"-{project}".partition(f"-{canonicalize_name(top)}-")[2].replace("-", " ").split()


def families(ranks: dict[str, int], tops: Claims) -> Claims:
    """Each path that many projects are named after, with those projects: azure, azure.mgmt."""
    members: Claims = defaultdict(set)
    for project in ranks:
        for top in tops.get(project, ()):
            if named_after(project, top) and (words := words_after(project, top)):
                members[top].add(project)
                if len(words) > 1:
                    members[f"{top}.{words[0]}"].add(project)
    return {path: projects for path, projects in members.items() if len(projects) >= FAMILY}


class Layouts:
    """What the file lists say: which projects have files under each dotted path, and which have it as a module."""

    def __init__(self, files: Claims, families: Claims) -> None:
        self.families = families
        self.under: Claims = defaultdict(set)
        self.owners: Claims = defaultdict(set)
        self.children: Claims = defaultdict(set)
        for project, paths in files.items():
            for path in filter(None, map(module_of, paths)):
                self.owners[path].add(project)
                while path and project not in self.under[path]:
                    self.under[path].add(project)
                    self.children[path.rpartition(".")[0]].add(path)
                    path = path.rpartition(".")[0]

    def is_namespace(self, path: str) -> bool:
        """Whether `path` is a folder for projects to share, rather than one project's package."""
        below, under, owners = self.children[path], self.under[path], self.owners[path]
        if any(squash(project) == squash(path) for project in (owners if "." in path else under)):
            return False
        lodgers = {project for child in below for project in self.under[child] if named_after(project, child)}
        only_folders = all(self.children[child] for child in below)
        if owners:  # An old-style namespace has an __init__.py too.
            return len(lodgers) > 1 or (owners <= lodgers and (only_folders or path in self.families))
        return len(under) > 1 or path in self.families or bool(lodgers and only_folders)

    def walk(self, path: str) -> Iterator[tuple[str, set[str], bool]]:
        """Each path that is worth a row, with its providers and whether it is a namespace."""
        under = self.under[path]
        namesakes = {project for project in under if squash(project) == squash(path)}
        if namespace := self.is_namespace(path):
            providers = namesakes or (under if len(under) == 1 and path not in self.families else set())
        else:
            providers = self.owners[path] or namesakes or under
        yield path, providers, namespace
        for child in self.children[path]:
            if namespace or not self.under[child] & providers:
                yield from self.walk(child)


def worth_reading(ranks: dict[str, int], tops: Claims, layouts: Layouts) -> list[str]:
    """The heads of families that Debian lacks. Only their files tell a namespace from a much-forked package."""
    heads = set()
    for path, members in layouts.families.items():
        cores = members & {canonicalize_name(f"{path}-{word}") for word in ("core", "lib")}
        namesake = {path} & tops.get(path, set())
        if cores or ("." not in path and not layouts.under[path]):
            heads.add(min(cores or members | namesake, key=ranks.__getitem__))
    return sorted(heads.difference(*layouts.under.values()), key=ranks.__getitem__)[:WHEELS]


async def read_wheels(projects: list[str]) -> Claims:
    index = Index.configured()
    listings = await asyncio.gather(*map(index.paths, projects))
    return {project: set(paths) for project, paths in zip(projects, listings, strict=True)}


def guess(ranks: dict[str, int], tops: Claims, layouts: Layouts, namespaces: set[str]) -> tuple[Claims, set[str]]:
    """The paths and the namespaces that only projects' names suggest, for projects whose files were not seen."""
    guessed: Claims = defaultdict(set)
    extended: Counter[str] = Counter()
    seen = set().union(*layouts.under.values())
    taken = {by_name(*path.split(".", 1)) for path, projects in layouts.under.items() if projects and "." in path}
    for project in ranks.keys() - seen:
        words, listed = project.split("-"), tops.get(project, set())
        homes = {top for top in listed if top in namespaces or top in layouts.families}
        # pigar misses single modules and members of namespaces, which nearly all bear their project's name.
        if not any(related(project, top) for top in listed):
            guessed["_".join(words)].add(project)
            starts = {words[0], "_".join(words[:2]), *(words[1:2] if len(words) > 3 else ())}
            homes |= {top for top in starts if top in namespaces or not layouts.owners[top]}
        for top in homes:
            if rest := words_after(project, top):
                guessed[by_name(top, "".join(rest))].add(project)
                if len(rest) > 1 and rest[-1] in ("python", "py", "sdk", "connector", "client"):
                    guessed[by_name(top, "".join(rest[:-1]))].add(project)
                extended.update(by_name(top, "".join(rest[:length])) for length in range(1, len(rest)))
    # What a file list shows beats a guess: aws_cdk.aws_s3 is in aws-cdk-lib, whatever aws-cdk-aws-s3 once held.
    rows = {path: projects for path, projects in guessed.items() if path not in taken}
    return rows, {path for path, count in extended.items() if count >= FAMILY and path not in guessed} - taken


def make(ranks: dict[str, int], tops: Claims, generic: set[str], layouts: Layouts) -> dict[str, list[str]]:
    providers: Claims = defaultdict(set)
    namespaces = {
        top for top in layouts.families if "." not in top and not layouts.under[top] and top not in tops.get(top, ())
    }
    for top in list(layouts.children[""]):
        for path, projects, namespace in layouts.walk(top):
            providers[path] |= projects
            namespaces |= {path} if namespace else set()
    seen = {(project, path) for path, projects in providers.items() for project in projects}
    for project, names in tops.items():
        for top in names - namespaces:
            providers[top].add(project)
    guessed, guessed_namespaces = guess(ranks, tops, layouts, namespaces)
    for path in guessed.keys() - namespaces:
        providers[path] |= {project for project in guessed[path] if not providers[path] or project not in tops}

    def handicap(project: str, path: str) -> tuple[float, str]:
        """Rank decides, with a little credit for bearing the module's name and for having been seen to hold it."""
        namesake = squash(project) == squash(path.replace(":", ""))
        credit = (1.5 if namesake else 1) * (1.5 if (project, path) in seen else 1 if related(project, path) else 0.3)
        return ranks[project] / credit, project

    rows = {path: ["*"] for path in namespaces | guessed_namespaces}
    for path in providers.keys() | generic:
        projects = providers[path]
        if path in generic:
            projects = {p for p in projects if related(p, path) and ((p, path) in seen or ranks[p] <= 2000)}
            rows[path] = [] if projects else ["?"]
        rows.setdefault(path, []).extend(str(ranks[p]) for p in sorted(projects, key=lambda p: handicap(p, path)))
    roots = {path: re.split("[.:]", path)[0] for path in rows}
    return {
        path: row
        for path, row in sorted(rows.items())
        if row and roots[path] not in ANY_STDLIB and (path == roots[path] or roots[path] not in generic)
    }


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
    tops, generic = read_pigar(arguments.pigar, ranks)
    leaders = worth_reading(ranks, tops, Layouts(files, families(ranks, tops)))
    print(f"Reading the file lists of {', '.join(leaders)}.")
    rows = make(ranks, tops, generic, Layouts(files | asyncio.run(read_wheels(leaders)), families(ranks, tops)))
    lines = [FORMAT, CREDITS, *ranks, "", *(f"{path}\t{' '.join(row)}" for path, row in rows.items())]
    PATH.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    print(f"{len(ranks):,} projects and {len(rows):,} import paths in {PATH}")


if __name__ == "__main__":
    main()
