"""Takes up a stored run again: to go on with it, or to replay it."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline import settings as configuration
from pipeline.errors import BadInput
from pipeline.events import Started
from pipeline.records import Record, records
from pipeline.runs import Job, Run, recording_at
from roles.core.log import Listener

_OF_THE_MODEL = {"model", "architect_model", "engineer_model", "tester_model", "strong_model"}
_OF_THE_MODEL |= {"api_base", "context_size", "price"}


def latest() -> Record:
    for record in records():
        if record.started and record.started.task != "scheduled" and not record.is_running:
            return record
    raise BadInput("There is no run to resume.")


def resume(record: Record, flags: Mapping[str, Any], listeners: Sequence[Listener] = ()) -> tuple[Job, Run]:
    """The run keeps its settings, except where `flags` says otherwise, and gets its budget anew."""
    started = next((event for event in reversed(record.events()) if isinstance(event, Started)), None)
    if not started or started.task == "scheduled":
        raise BadInput(
            f"Run {record.id} {'was a scheduled task' if started else 'never began'}, and cannot be resumed."
        )
    given = {name: value for name, value in flags.items() if value not in (None, (), [])}
    stored = started.rules | started.choices
    if "model" in given:  # an address or a price that was meant for one model must not stick to another
        stored = {name: value for name, value in stored.items() if name not in _OF_THE_MODEL}
    settings = configuration.load(stored | given)
    source = Path(started.recording) if started.recording and "model" not in given else None
    recording, original = recording_at(source) if source else (), record.original()
    if started.task == "revise" and not original:
        raise BadInput(f"Run {record.id} has lost its copy of the project. Start a new one.")

    run = Run(settings.budget(), listeners, resuming=record.folder)
    run.log.note(f"Resuming run {run.id}. No model call that it has finished is made again.")
    if run.has_given_up and run.checkpoint and "max_iterations" not in given:
        settings = settings.model_copy(
            update={"max_iterations": max(settings.max_iterations, run.checkpoint.iteration + 1)}
        )
    job = Job(
        started.description,
        settings,
        {path: b64decode(content) for path, content in started.user_tests.items()},
        recording,
        Path(started.folder),
        delivers=started.delivers,
        review=started.review,
        original=original,
        source=source,
    )
    return job, run
