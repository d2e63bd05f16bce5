"""The CPU time of `trivet runs` and `trivet clean --dry-run`, with few runs and with many."""

import os
import statistics
import subprocess
import sys
import tempfile

from pipeline.events import Ended, Started
from pipeline.report import Report
from pipeline.runs import LOG, runs_folder
from roles.core.log import Log


def add_run(number: int) -> str:
    folder = runs_folder() / f"20270101-000000-{number:06x}"
    folder.mkdir(parents=True)
    log = Log(folder / LOG)
    log.append(Started(description="A calculator. " * 100))
    log.note("x" * 20_000)
    log.append(Ended(report=Report(verdict="pass", score=100, iterations=1, run_id=folder.name)))
    return folder.name


def seconds(*arguments: str) -> float:
    def once() -> float:
        before = os.times()
        subprocess.run([sys.executable, "-m", "pipeline", *arguments], check=True, capture_output=True)
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system

    return statistics.median(once() for _ in range(3))


def main() -> None:
    for count in (10, 10_000):
        with tempfile.TemporaryDirectory() as data:
            os.environ["TRIVET_DATA_DIR"] = data
            ids = [add_run(number) for number in range(count)]
            for arguments in (("runs",), ("runs", ids[0]), ("runs", "--all"), ("clean", "--dry-run", "--days", "0")):
                print(f"{count:6,} runs  {seconds(*arguments):5.2f} s  trivet {' '.join(arguments)}")


if __name__ == "__main__":
    main()
