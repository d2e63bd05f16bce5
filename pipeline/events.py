"""What happens in a run, beside the agents' conversations."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel

from pipeline.report import Report, Ruled
from roles.change import Change
from roles.core.events import Event
from roles.spec import Spec, Use
from roles.suite import Flaw, Place
from sandbox.workspace import Files
from validation.gate import CaseResult, Evidence, Verdict
from validation.gate.examples import ExampleResult


class Started(Event, frozen=True):
    """Opens a run, and each resumption of it."""

    kind: Literal["started"] = "started"
    task: Literal["build", "revise", "scheduled"] = "build"
    description: str
    user_tests: dict[str, str] = {}  # base64
    models: dict[str, str] = {}
    rules: dict[str, Any] = {}  # the settings that steer the run: with the above, all that a replay needs

    choices: dict[str, Any] = {}  # the other settings
    folder: str = "."
    delivers: bool = True
    review: bool = False
    recording: str | None = None


class Proposed(Event, frozen=True):
    """A spec waits for the user's review."""

    kind: Literal["proposed"] = "proposed"


class Specified(Event, frozen=True):
    kind: Literal["specified"] = "specified"
    spec: Change | Spec


class Claimed(Event, frozen=True):
    """An engineer of a team has become the owner of a file."""

    kind: Literal["claimed"] = "claimed"
    path: str


class Standing(BaseModel, frozen=True):
    """How far the repairs have come."""

    engineer: str
    rounds: int = 0
    idle: int = 0  # rounds in a row without progress
    undone: tuple[str, ...] = ()  # the engineers whose last change was dropped


class Checkpoint(BaseModel, frozen=True):
    """All that the next iteration depends on, apart from the conversations."""

    standing: Standing
    code: tuple[str, ...]
    suite: tuple[str, ...]
    examples: dict[str, Use]
    first_tests: tuple[Place, ...]
    released: tuple[Flaw, ...]
    shown: tuple[CaseResult, ...]
    held: tuple[CaseResult, ...]


class Judged(Event, frozen=True):
    """The best attempt at the end of an iteration."""

    kind: Literal["judged"] = "judged"
    iteration: int
    verdict: Verdict
    evidence: Evidence
    examples: dict[str, ExampleResult]
    versions: dict[str, str]
    files: dict[str, str] = {}  # the code and the tests, as `as_text` gives them; of a revision, those that changed
    checkpoint: Checkpoint | None = None  # None if the budget cut the iteration short


class Ended(Event, frozen=True):
    kind: Literal["ended"] = "ended"
    report: Report | None = None  # None if it was interrupted


KINDS = (Started, Proposed, Specified, Claimed, Judged, Ruled, Ended)


def as_text(files: Files) -> dict[str, str]:
    """Readable in the log, and yet with every byte."""
    return {path: content.decode(errors="surrogateescape") for path, content in files.items()}


def as_files(texts: Mapping[str, str]) -> Files:
    return {path: text.encode(errors="surrogateescape") for path, text in texts.items()}
