"""Puts the project where the user asked for it: whole or not at all, and over nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from pipeline.errors import BadInput
from sandbox.workspace import Files, Workspace


def check_target(asked: Path | None) -> None:
    """Refuse now what would be refused after the model has been paid."""
    target = _resolved(asked)
    if asked and not _is_free(target):
        raise BadInput(
            f"{target} is {'not empty' if target.is_dir() else 'a file'}. Give --output-dir a new or empty folder."
        )
    nearest = next(folder for folder in (target, *target.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise BadInput(f"Cannot create files in {nearest}. Give --output-dir a folder that you can write to.")


def deliver(files: Files, asked: Path | None, default: Path) -> Path:
    """Into `asked`, or else the new folder `default`. If that is taken by now, into a numbered one beside it."""
    wish = _resolved(asked) if asked else default
    for target in _numbered(wish):
        if (_is_free(target) if asked else not os.path.lexists(target)) and _place(files, target):
            break
    return target


def _place(files: Files, target: Path) -> bool:
    """False if someone else got there first."""
    # An existing folder is filled, not replaced: it may be a mount point, or the shell's working folder.
    existed = target.is_dir()
    draft = (target if existed else target.parent) / f".trivet-{secrets.token_hex(4)}"
    try:
        Workspace(draft).restore(files)
        if not existed:
            return _rename(draft, target)
        if list(target.iterdir()) != [draft]:
            return False
        for entry in list(draft.iterdir()):
            entry.rename(target / entry.name)
        return True
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _rename(draft: Path, target: Path) -> bool:
    try:
        draft.rename(target)  # fails, rather than replace a file or a folder with anything in it
    except OSError:
        if not os.path.lexists(target):
            raise
        return False
    return True


def _resolved(asked: Path | None) -> Path:
    return Path(os.path.expanduser(asked or ".")).resolve()


def _is_free(target: Path) -> bool:
    return not target.exists() or (target.is_dir() and not any(target.iterdir()))


def _numbered(wish: Path) -> Iterator[Path]:
    yield wish
    yield from (wish.with_name(f"{wish.name}-{number}") for number in count(2))
