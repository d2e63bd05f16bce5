"""What happens in a run, beside the agents' conversations."""

from typing import Any, Literal

from roles.core.events import Event
from roles.spec import Spec
from validation.gate import Evidence, Verdict
from validation.gate.examples import ExampleResult


class Started(Event, frozen=True):
    """All that a replay needs, apart from the replies."""

    kind: Literal["started"] = "started"
    description: str
    user_tests: dict[str, str]  # base64
    models: dict[str, str]
    rules: dict[str, Any]  # the settings that steer the run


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


class Ruled(Event, frozen=True):
    kind: Literal["ruled"] = "ruled"
    subject: str
    claim: str
    upheld: bool
    reason: str


class Ended(Event, frozen=True):
    kind: Literal["ended"] = "ended"
    verdict: Literal["pass", "fail", "error"]
    reasons: tuple[str, ...] = ()
    output_dir: str | None = None


KINDS = (Started, Specified, Judged, Ruled, Ended)
