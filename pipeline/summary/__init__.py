"""A run at a glance, as HTML. The web view shows it, and each run keeps it as a file."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2

from pipeline.events import Ended, Judged, Specified, Started
from pipeline.records import Record
from pipeline.report import Tally
from pipeline.summary import changes
from pipeline.summary.timeline import timeline
from roles.core.events import Event, Noted, Replied
from roles.core.log import UnreadableLog
from roles.core.model import Usage

FILE = "report.html"
STYLES = Path(__file__).parent / "styles"


def save(record: Record) -> None:
    """Write the summary into the run's folder. It can be drawn again from the log, so a failure costs no verdict."""
    with suppress(OSError, UnreadableLog):
        (record.folder / FILE).write_bytes(document(record.id, record.events()))


def document(run_id: str, events: Sequence[Event], *, is_running: bool = False) -> bytes:
    """One file that needs no other, and has no script."""
    styles = "".join((STYLES / name).read_text("utf-8") for name in ("theme.css", "summary.css"))
    values = _facts(events, is_running) | {"run_id": run_id, "styles": styles}
    return _templates().get_template("document.html.jinja").render(values).encode(errors="replace")


def sections(events: Sequence[Event], *, is_running: bool) -> str:
    return _templates().get_template("sections.html.jinja").render(_facts(events, is_running))


def _facts(events: Sequence[Event], is_running: bool) -> dict[str, object]:
    latest = {event.kind: event for event in events}
    started, specified, ending = latest.get("started"), latest.get("specified"), events[-1] if events else None
    spec = specified.spec if isinstance(specified, Specified) else None
    report = ending.report if isinstance(ending, Ended) else None
    judged = _iterations(events)
    cases = judged[-1].evidence.cases if judged else ()
    replies = [event for event in events if isinstance(event, Replied)]
    spending: dict[str, Usage] = defaultdict(Usage)
    for event in replies:
        spending[event.agent] += event.reply.usage
    is_revision = isinstance(started, Started) and started.task == "revise"
    return {
        "status": "running" if is_running else report.verdict if report else "interrupted",
        "started": started,
        "spec": spec,
        "report": report,
        "tests": report.tests if report and report.iterations else Tally.of(cases),
        "requirements": [
            (name, text, Tally.of([case for case in cases if name in case.requirements]))
            for name, text in (spec.requirements if spec else {}).items()
        ],
        "iterations": [(each, Tally.of(each.evidence.cases)) for each in judged],
        "changes": [] if is_revision else changes.by_iteration(judged),
        "revision": changes.of_diff(report.diff) if report else [],
        "timeline": timeline(events, time.time() if is_running else None),
        "calls": Counter(event.agent for event in replies),
        "spending": dict(sorted(spending.items())),
        "spent": sum(spending.values(), Usage()),
        "notes": list(dict.fromkeys(event.text for event in events if isinstance(event, Noted))),
    }


def _iterations(events: Sequence[Event]) -> list[Judged]:
    """A resumed run may judge an iteration again, which voids that one and those after it."""
    judged: list[Judged] = []
    for event in events:
        if isinstance(event, Judged):
            judged = [*(each for each in judged if each.iteration < event.iteration), event]
    return judged


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{round(seconds, 2):.2g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"duration": _duration, "grouped": "{:,}".format, "short": "{:g}".format}
    return templates
