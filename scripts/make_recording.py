"""Cuts a run's log down to what a replay needs: python scripts/make_recording.py EVENTS.jsonl RECORDING.jsonl"""

import sys
from pathlib import Path

from pipeline.events import KINDS, Judged, Started
from roles.core.events import Replied
from roles.core.log import Log, read
from validation.gate import Evidence


def main(source: str, target: str) -> None:
    recording = Log(Path(target))
    for event in read(Path(source), KINDS):
        match event:
            case Started():
                recording.append(event.model_copy(update={"models": {}}))
            case Replied():
                recording.append(event)
            case Judged():  # for the packages' versions
                recording.append(event.model_copy(update={"evidence": Evidence(), "examples": {}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
