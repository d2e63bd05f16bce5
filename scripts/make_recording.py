"""Cuts a run's log down to what a replay needs: python scripts/make_recording.py EVENTS.jsonl RECORDING.jsonl"""

import sys
from pathlib import Path

from pipeline.events import KINDS, Claimed, Judged, Started
from roles.core.events import Replied
from roles.core.log import Log, read
from validation.gate import Evidence


def main(source: str, target: str) -> None:
    recording = Log(Path(target))
    for event in read(Path(source), KINDS):
        match event:
            case Started():
                recording.append(event.model_copy(update={"models": {}, "choices": {}, "folder": "."}))
            case Replied() | Claimed():
                recording.append(event)
            case Judged():  # for the packages' versions
                bare = {"evidence": Evidence(), "examples": {}, "files": {}, "checkpoint": None}
                recording.append(event.model_copy(update=bare))


if __name__ == "__main__":
    main(*sys.argv[1:])
