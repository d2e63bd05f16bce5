"""Which popular project provides which import path, without asking anyone.

table.tsv lists the projects, most downloaded first; then, after a blank line, an import path a row with its providers
by rank, best first. `*` marks a namespace, whose children are not its own. `?` marks a name too generic to mean any
project. `azure:mgmtcompute` stands for any path under `azure` that reads so without its dots and underscores.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PATH = Path(__file__).with_name("table.tsv")
FORMAT = "# Trivet import table, format 1"


def squash(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "").replace(".", "")


def by_name(top: str, rest: str) -> str:
    return f"{top}:{squash(rest)}"


@dataclass(frozen=True)
class Entry:
    """What the table knows of the longest prefix of an import path that it has heard of."""

    prefix: str = ""
    providers: tuple[str, ...] = ()
    namespace: bool = False
    generic: bool = False


class Table:
    def __init__(self, text: str) -> None:
        if not text.startswith(FORMAT + "\n"):
            raise ValueError(f"{PATH} is in another format. Make it again with scripts/make_import_table.py.")
        projects, _, rows = text.partition("\n\n")
        self.projects = [line for line in projects.splitlines() if not line.startswith("#")]
        self.ranks = {name: rank for rank, name in enumerate(self.projects, 1)}
        self._rows = dict(row.split("\t") for row in rows.splitlines())

    def lookup(self, module: str) -> Entry:
        parts = module.split(".")
        for depth in range(len(parts), 0, -1):
            prefix = ".".join(parts[:depth])
            rest = ".".join(parts[1:depth])
            # Google's clients ship each API version beside the plain name: pubsub, pubsub_v1.
            keys = (prefix, by_name(parts[0], rest), by_name(parts[0], re.sub(r"_v\d\w*$", "", rest)))
            if row := next(filter(None, map(self._rows.get, keys)), None):
                cells = row.split()
                inherited = "*" not in cells or depth == len(parts)
                providers = tuple(self.projects[int(cell) - 1] for cell in cells if cell.isdigit() and inherited)
                return Entry(prefix, providers, "*" in cells, "?" in cells)
        return Entry()

    def members(self, namespace: str) -> list[str]:
        """The import paths directly under a namespace."""
        return [path for path in self._rows if path.rpartition(".")[0] == namespace and ":" not in path]


@cache
def shipped() -> Table:
    return Table(PATH.read_text(encoding="utf-8"))
