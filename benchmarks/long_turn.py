"""Trivet's own time for each step of one long turn on an 8k window, with compaction, the log and saved outputs.

python -m benchmarks.long_turn [STEPS]

The model is in process and its time is left out, so litellm's share of a real call is not counted.
"""

import asyncio
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.long_turn import Worker, long_turn


def main(steps: int = 500) -> int:
    worker = Worker(steps)
    with tempfile.TemporaryDirectory() as folder:
        kinds = Counter(event.kind for event in asyncio.run(long_turn(worker, Path(folder))))
    print(f"{worker.taken} steps, {kinds['returned']} calls, {len(worker.faults)} requests invalid or without the task")
    print(f"{kinds['cleared']} clearings, {kinds['summarized']} summaries, largest request {worker.largest:,} tokens")
    print(f"{'steps':>12} {'median ms':>10} {'mean ms':>10} {'max ms':>10}")
    span = max(steps // 5, 1)
    for first in range(0, steps, span):
        times = [1000 * gap for gap in worker.gaps[first : first + span]]
        figures = (statistics.median(times), statistics.mean(times), max(times))
        print(f"{f'{first + 1}-{first + len(times)}':>12}", *(f"{figure:10.2f}" for figure in figures))
    return bool(worker.faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
