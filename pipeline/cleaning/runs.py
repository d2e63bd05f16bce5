"""Old runs."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.cleaning.files import Item, remove, statuses
from pipeline.records import Record
from pipeline.runs import LOCK, LOG, PROJECT, runs_folder
from roles.core.log import UnreadableLog

_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


@dataclass
class Cleaned:
    removed: list[Item] = field(default_factory=list)
    only_copies: list[Item] = field(default_factory=list)  # old enough, but spared


def clean_runs(before: float, *, only_copies_too: bool, dry_run: bool) -> Cleaned:
    """Those that last did anything `before`. A folder is a run if it has a run's name and a log that we can read."""
    cleaned = Cleaned()
    for log in sorted(runs_folder().glob(f"*/{LOG}")):
        with suppress(UnreadableLog, FileNotFoundError):
            record = Record(log.parent)
            if not _ID.fullmatch(record.id) or record.folder.is_symlink() or log.stat().st_mtime >= before:
                continue
            is_spared = _holds_only_copy(record) and not only_copies_too
            item = Item(record.id, sum(status.st_size for status in statuses(record.folder)))
            if is_spared:
                cleaned.only_copies.append(item)
            elif not record.is_running and (dry_run or discard(record.folder)):
                cleaned.removed.append(item)
    return cleaned


def discard(run: Path) -> bool:
    """False if it is running. The log goes last, so that a folder which is left half empty is still known for a run."""
    try:
        with FileLock(run / LOCK, blocking=False):
            for path in sorted(run.iterdir(), key=lambda path: path.name == LOG):
                if path.name != LOCK:  # Windows cannot remove an open file
                    remove(path)
    except Timeout:
        return False
    remove(run)
    return True


def _holds_only_copy(record: Record) -> bool:
    """Of a project that was delivered nowhere else, or of a project as it was before a revision was applied."""
    if (report := record.report) and report.diff:
        return report.verdict == "pass"
    delivered = report.output_dir if report else None
    return (record.folder / PROJECT).is_dir() and (not delivered or record.id in Path(delivered).parts)
