"""Schedules and their results, in words."""

from collections.abc import Sequence

from pipeline.channels.text import one_line, printable
from pipeline.report import Report
from pipeline.schedules.store import Ending, Entry

MAX_LISTED = 10


def listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - MAX_LISTED:,} more" if items[MAX_LISTED:] else ""
    return ", ".join(items[:MAX_LISTED]) + more


def message(entry: Entry, run: str, ending: Ending, report: Report | None) -> str:
    lines = [f"{entry.schedule.name}: {ending.upper()}"]
    if report:
        lines += [*report.reasons, *(one_line(f"{case.id}: {case.why}") for case in report.failing[:MAX_LISTED])]
    else:
        lines.append("It did not finish, and is not repeated before its next time.")
    return printable("\n".join((*lines, f"trivet runs {run}")))


def overview(entries: Sequence[Entry]) -> str:
    return "\n\n".join(map(_standing, entries)) or "There are no schedules."


def _standing(entry: Entry) -> str:
    schedule = entry.schedule
    last = f"{entry.ending or 'not finished'}, run {entry.run}; ${entry.spent:.3f} so far" if entry.run else "never"
    return (
        f"{one_line(schedule.title, 100)}\n"
        f"  in {one_line(schedule.folder)}\n"
        f"  {schedule.timing.when}, next {schedule.timing.show(entry.due)}\n"
        f"  last: {last}"
    )
