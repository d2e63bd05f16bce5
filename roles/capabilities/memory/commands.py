"""What the user can type after `trivet memory` or `/memory`."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from roles.capabilities.memory.store import Entry, Store, StoreError

USAGE = "list | add [--project] TEXT | edit ID TEXT | forget ID | accept ID"


def perform(store: Store, folder: Path, line: str) -> str:
    match line.split():
        case [] | ["list"]:
            return _listing(store.entries())
        case ["add", "--project", *words]:
            return f"Added entry {store.add(' '.join(words), folder)}, about {folder.resolve()}."
        case ["add", *words]:
            return f"Added entry {store.add(' '.join(words))}."
        case ["edit", id_, *words] if _is_id(id_):
            store.edit(int(id_), " ".join(words))
            return f"Changed entry {id_}."
        case ["forget", id_] if _is_id(id_):
            store.forget(int(id_))
            return f"Forgot entry {id_}."
        case ["accept", id_] if _is_id(id_):
            store.accept(int(id_))
            return f"Accepted entry {id_}."
    raise StoreError(f"Expected one of: {USAGE}")


def _is_id(word: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,18}", word))


def _listing(entries: Sequence[Entry]) -> str:
    lines = []
    for (run, project), group in groupby(sorted(entries, key=_heading), _heading):
        lines.append(f"Proposed by run {run}, to accept or forget:" if run else f"About {project or 'you'}:")
        lines.extend(f"{entry.id:5}  {entry.text}" for entry in group)
    return "\n".join(lines) or "Nothing is remembered."


def _heading(entry: Entry) -> tuple[str, str]:
    return entry.run, entry.project
