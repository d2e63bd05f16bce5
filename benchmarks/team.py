"""A team on a large board: whether each task is done once and each message read once, and how the time scales.

python -m benchmarks.team [TASKS]

The model is in process. With no latency, the time is Trivet's own: the loop, log, compaction, board and mail.
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from tests.support.swarm import Swarm


def main(tasks: int = 1000) -> int:
    is_faulty = False
    for teammates, latency in ((16, 0.0), (1, 0.05), (4, 0.05), (16, 0.05)):
        swarm = Swarm(teammates, tasks, deaths=min(24, tasks // 4), latency=latency)
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            asyncio.run(swarm.run(Path(folder)))
            seconds = time.perf_counter() - began
        sent, read = swarm.mail()
        once = sum(count == 1 for count in swarm.finished.values())
        print(f"{teammates} teammates, {latency * 1000:.0f} ms a call: {seconds:.1f} s; calls: {dict(swarm.calls)}")
        print(f"  {once} of {tasks} tasks done once, {len(swarm.dead)} deaths, {len(swarm.faults)} faults")
        print(f"  {sent.total()} messages, {(sent - read).total()} lost, {(read - sent).total()} read twice")
        is_faulty |= once != tasks or sent != read or bool(swarm.faults)
    return is_faulty


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
