"""What happens in a run, beside the agents' conversations."""

from typing import Any, Literal

from pipeline.report import Report, Ruled
from roles.core.events import Event
from roles.spec import Spec
from validation.gate import Evidence, Verdict
from validation.gate.examples import ExampleResult


class Started(Event, frozen=True):
    """All that a replay needs, apart from the replies."""

    kind: Literal["started"] = "started"
    task: Literal["build", "revise", "scheduled"] = "build"
    description: str
    user_tests: dict[str, str] = {}  # base64
    models: dict[str, str] = {}
    rules: dict[str, Any] = {}  # the settings that steer the run


class Specified(Event, frozen=True):
    kind: Literal["specified"] = "specified"
    spec: Spec


class Judged(Event, frozen=True):
    """The best attempt at the end of an iteration."""

    kind: Literal["judged"] = "judged"
    iteration: int
    verdict: Verdict
    evidence: Evidence
    examples: dict[str, ExampleResult]
    versions: dict[str, str]
    files: dict[str, str] = {}  # the code and the tests, decoded with surrogateescape


class Ended(Event, frozen=True):
    kind: Literal["ended"] = "ended"
    report: Report | None = None  # None if it was interrupted


KINDS = (Started, Specified, Judged, Ruled, Ended)
