"""Events as single lines, for channels that show progress as plain text."""

from pipeline.channels.text import one_line
from pipeline.events import Judged, Specified
from pipeline.report import Ruled, Tally
from roles.core.agent import FINISH
from roles.core.events import Briefed, Event, Noted, Returned


def headline(event: Event) -> str | None:
    """None for an event that is not worth a line."""
    match event:
        case Noted():
            line = event.text
        case Briefed():
            line = f"{event.agent}: at work"
        case Returned(ok=False):
            line = f"{event.agent}: {one_line(event.caption, 80)}: {event.text}"
        case Returned():
            line = f"{event.agent}: {'done' if event.caption == FINISH else event.caption}"
        case Specified(spec=spec):
            line = f"spec: {spec.name}, a {spec.kind} with {len(spec.behaviours)} requirements"
        case Ruled():
            line = f"dispute: {event.subject} {'upheld' if event.upheld else 'rejected'}"
        case Judged():
            tests = Tally.of(event.evidence.cases)
            line = f"gate: {tests.passed} of {tests.counted} tests pass in iteration {event.iteration}"
        case _:
            return None
    return one_line(line)
