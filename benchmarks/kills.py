"""Kills a run at moments spread evenly over its log, and resumes it: python -m benchmarks.kills [POINTS]

The run has three iterations, a command, a dispute and a rewritten test. Every second log also gets half a line.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from pipeline.events import Started
from pipeline.records import Record
from sandbox.workspace import Workspace
from tests.support import calc, saga
from tests.support.llm import SteadyServer

TRIVET = [sys.executable, "-m", "pipeline"]
LATENCY = 0.5  # seconds, so that some kills fall within a model call


def start(server: SteadyServer, folder: Path) -> tuple[subprocess.Popen[bytes], Record]:
    (folder / "problem.txt").write_text(calc.DESCRIPTION)
    flags = ["--description-file", "problem.txt", "--model", "openai/mock", "--api-base", server.url]
    os.environ["TRIVET_DATA_DIR"] = str(folder / "data")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*TRIVET, *flags, "--max-iterations", "3"], cwd=folder, **quiet)
    while not (logs := [path for path in folder.glob("data/runs/*/events.jsonl") if b'"started"' in path.read_bytes()]):
        time.sleep(0.01)
    return process, Record(logs[0].parent)


def sources(folder: Path) -> dict[str, bytes]:
    return {path: content for path, content in Workspace(folder).snapshot().items() if path != "REPORT.md"}


def main(points: int) -> None:
    scripts = {role: [replace(reply, delay=LATENCY) for reply in script] for role, script in saga.SCRIPTS.items()}
    with SteadyServer(**scripts) as server, tempfile.TemporaryDirectory() as scratch:
        for _ in range(2):  # the first warms the caches
            process, whole = start(server, home := Path(tempfile.mkdtemp(dir=scratch)))
            assert process.wait() == 0
        lines, expected, chance = len(whole.events()), sources(home / "adder"), random.Random(0)
        print(
            "| Events logged | Last event | Calls finished | Made again | Verdict | Same files and spending |\n"
            + "|---" * 6
            + "|"
        )
        for point in range(points):
            process, record = start(server, Path(tempfile.mkdtemp(dir=scratch)))
            while record.log.read_bytes().count(b"\n") <= lines * point / points:
                time.sleep(0.001)
            time.sleep(chance.choice((0, 0, 0.1, 0.4)))
            process.kill()
            process.wait()
            events = record.events()
            if point % 2 and not record.report:
                with record.log.open("a") as log:
                    log.write(json.dumps(Started(description="x").model_dump())[:40])
            finished, server.asked = saga.finished_calls(events), []
            report = json.loads(subprocess.run([*TRIVET, "resume", "--json"], capture_output=True).stdout)
            is_same = report["output_dir"] and sources(Path(report["output_dir"])) == expected
            is_same = is_same and report["usage"]["output"] == whole.report.usage.output
            last, repeated = f"{events[-1].agent} {events[-1].kind}".strip(), finished & set(server.asked)
            print(
                f"| {len(events)} | {last} | {len(finished)} | {len(repeated)} | {report['verdict']} | {is_same} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
