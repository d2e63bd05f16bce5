"""One engineer against four, on the same replies at a fixed token rate: python -m benchmarks.engineers

ledger.jsonl holds a capable model's replies to the real prompts for examples/ledger.txt. A team claims the modules as
the pace has it. The lone engineer writes the same files in one reply, and so does its one tester.
"""

import math
from pathlib import Path

from benchmarks.paced import RATE, Paced, develop
from pipeline.events import Specified
from roles.core.events import Returned

RECORDING = Path(__file__).with_name("ledger.jsonl")


def timed(engineers: int, rate: float = RATE) -> list[float]:
    """Seconds until the spec, for the engineers, from then to the end, and in all."""
    with Paced(RECORDING, rate) as server:
        outcome = develop(server, "--engineers", str(engineers))
    events = outcome.events
    specified = next(event.at for event in events if isinstance(event, Specified))
    written = max(event.at for event in events if isinstance(event, Returned) and event.agent.startswith("engineer"))
    return [specified - events[0].at, written - specified, events[-1].at - written, outcome.seconds]


def main() -> None:
    timed(4, rate=math.inf)  # warms the caches
    print("| | One engineer | Four | Ratio |\n|---|---|---|---|")
    titles = ("The spec", "Writing the code", "The gate, the container and delivery", "The whole command")
    for title, alone, together in zip(titles, timed(1), timed(4), strict=True):
        print(f"| {title} | {alone:.0f} s | {together:.0f} s | {together / alone:.2f} |")


if __name__ == "__main__":
    main()
