"""Throughput, CPU and memory of `trivet batch`, against a sample of the same jobs run one at a time.

    python -m benchmarks.batch

A loopback server replays the tiny project of the tests, each reply after a wait that stands for the model.
It needs psutil.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from sandbox.engine import OWNER
from tests.support import calc
from tests.support.llm import ModelServer

REPLY_SECONDS = 15.0  # 1,100 tokens at 80 a second, after 1 s: the shortest spec among the demos' recordings
STRETCHES = 5


@dataclass
class Measured:
    jobs: int
    passed: int = 0
    seconds: float = 0.0
    machine_cpu: float = 0.0  # containers and builds are not the command's children, so all of it counts
    own_cpu: float = 0.0
    memory: list[int] = field(default_factory=list)
    connections: set[str] = field(default_factory=set)  # to the engine: each labels its containers with its id

    @property
    def per_minute(self) -> float:
        return 60 * self.jobs / self.seconds


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return sum(times) - times.idle - getattr(times, "iowait", 0)


def measure(jobs: int, at_once: int, wait: float) -> Measured:
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        # No two projects are alike, or the engine would have their images in its cache.
        codes = [calc.code(f"{calc.CORE}\n\n# {Path(scratch).name} {number}\n") for number in range(jobs)]
        script = {"architect": [calc.spec()] * jobs, "engineer": codes, "tester": [calc.suite()] * jobs}
        server.script(**{role: [replace(each, delay=wait) for each in script[role]] for role in script})
        Path(scratch, "jobs.jsonl").write_text((json.dumps({"description": calc.DESCRIPTION}) + "\n") * jobs)
        command = [sys.executable, "-m", "pipeline", "batch", "jobs.jsonl", f"--jobs={at_once}"]
        command += ["--model=openai/replay", f"--api-base={server.url}"]
        environment = os.environ | {"TRIVET_DATA_DIR": f"{scratch}/data", "XDG_CONFIG_HOME": scratch}

        measured, began, busy = Measured(jobs), time.perf_counter(), busy_seconds()
        with psutil.Popen(command, cwd=scratch, env=environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    measured.memory.append(process.memory_info().rss)
                    measured.own_cpu = sum(process.cpu_times()[:4])
                    locks = (Path(file.path) for file in process.open_files())
                    measured.connections |= {lock.name for lock in locks if lock.parent.name == "runs"}
                time.sleep(0.5)
        measured.seconds, measured.machine_cpu = time.perf_counter() - began, busy_seconds() - busy
        measured.passed = json.loads(Path(scratch, "jobs-results/summary.json").read_text())["models"][0]["passed"]
    return measured


def containers_of(connections: set[str]) -> int:
    listing = ["docker", "ps", "--all", "--format", f'{{{{.Label "{OWNER}"}}}}']
    return sum(owner in connections for owner in subprocess.check_output(listing, text=True).split())


def show(title: str, measured: Measured) -> None:
    jobs, memory = measured.jobs, measured.memory
    stretches = (memory[len(memory) * n // STRETCHES : len(memory) * (n + 1) // STRETCHES] for n in range(STRETCHES))
    print(f"{title}: {measured.passed} of {jobs} pass in {measured.seconds:.0f} s, {measured.per_minute:.2f} a minute")
    print(f"  CPU a job: {measured.machine_cpu / jobs:.1f} s on the machine, {measured.own_cpu / jobs:.1f} s its own")
    print(f"  machine busy: {measured.machine_cpu / measured.seconds / psutil.cpu_count():.0%}")
    print(f"  peak memory in each fifth of the time: {', '.join(str(max(each) >> 20) for each in stretches)} MiB")
    print(f"  containers left by {len(measured.connections)} connections: {containers_of(measured.connections)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=8)
    parser.add_argument("--sample", type=int, default=4, help="how many to run one at a time")
    parser.add_argument("--reply-seconds", type=float, default=REPLY_SECONDS)
    options = parser.parse_args()

    print(
        f"{psutil.cpu_count()} cores, {psutil.cpu_percent(5):.0f}% busy beforehand, load {psutil.getloadavg()[0]:.1f}"
    )
    show("One at a time", serial := measure(options.sample, 1, options.reply_seconds))
    show(f"{options.jobs} at once", parallel := measure(options.count, options.jobs, options.reply_seconds))
    ceiling = 60 * psutil.cpu_count() * parallel.jobs / parallel.machine_cpu
    print(f"Throughput: {parallel.per_minute / serial.per_minute:.1f} times. The CPU allows {ceiling:.1f} a minute.")


if __name__ == "__main__":
    main()
