"""Times every command at a usual size and at ten times that, with its peak memory: python -m benchmarks.commands

The model is scripted and answers at once. Cold is with an empty cache folder; the engine keeps its images. Memory is
that of Trivet's own process, without the containers.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx

from sandbox.workspace import Workspace
from tests.support import calc
from tests.support.llm import Say, SteadyServer, calls, writes

Timing = tuple[float, float]  # seconds and MiB


class Bench:
    """At scale 1: 30 tests, 50 further modules, and 100 stored runs."""

    def __init__(self, folder: Path, server: SteadyServer, scale: int) -> None:
        self.folder, self.server, self.scale = folder, server, scale
        self.model = ["--model", "openai/mock", "--api-base", server.url]
        self.tests = calc.TESTS + "".join(
            f"\n\ndef test_r1_{n}():\n    assert add({n}, 3) == {n + 3}\n" for n in range(30 * scale - 6)
        )
        modules = {
            f"adder/part_{n}.py": f"import json\n\n\ndef f():\n    return json.dumps({n})\n" for n in range(50 * scale)
        }
        self.files = {"adder/__init__.py": "", "adder/core.py": calc.CORE, "tests/test_adder.py": self.tests, **modules}
        (folder / "problem.txt").write_text(calc.DESCRIPTION)

    def time(self, *arguments: str, until: Callable[[subprocess.Popen[str]], None] | None = None) -> Timing:
        environment = os.environ | {
            "TRIVET_DATA_DIR": f"{self.folder}/data",
            "TRIVET_CACHE_DIR": f"{self.folder}/cache",
        }
        began, command = time.monotonic(), [sys.executable, "-m", "pipeline", *arguments]
        output = subprocess.PIPE if until else subprocess.DEVNULL
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        if until:
            until(process)
            seconds = time.monotonic() - began
            process.terminate()
        _, status, usage = os.wait4(process.pid, 0)
        assert until or os.waitstatus_to_exitcode(status) == ("--budget-tokens=1" in arguments), arguments
        return seconds if until else time.monotonic() - began, usage.ru_maxrss / 1024

    def project(self) -> str:
        Workspace(self.folder / "project").restore({path: text.encode() for path, text in self.files.items()})
        return "project"

    def help(self) -> Timing:
        return self.time("--help")

    def doctor(self) -> Timing:
        return self.time("doctor", *self.model)

    def run(self, *flags: str) -> Timing:
        self.server.scripts = {
            "architect": [calc.spec()],
            "engineer": [calc.code()],
            "tester": [calc.suite(self.tests)],
        }
        return self.time("--description-file", "problem.txt", *self.model, *flags)

    def resume(self) -> Timing:
        self.run("--budget-tokens=1")
        return self.time("resume", "--budget-tokens", "1000000")

    def check(self) -> Timing:
        return self.time("check", self.project())

    def deps(self) -> Timing:
        return self.time("deps", self.project())

    def revise(self) -> Timing:
        change = {"behaviours": ["half halves."], "modules": [{"path": "adder/core.py", "interface": ["def half(a)"]}]}
        test = "from adder import core\n\n\ndef test_r3_half():\n    assert core.half(4) == 2\n"
        self.server.scripts = {
            "architect": [calls(("finish", calc.SPEC | change | {"test_file": "tests/test_half.py", "retired": []}))],
            "engineer": [calc.edit("def add", "def half(a):\n    return a / 2\n\n\ndef add")],
            "tester": [writes({"tests/test_half.py": test})],
        }
        return self.time("revise", self.project(), "Add half.", *self.model)

    def chat(self) -> Timing:
        self.server.scripts = {"assistant": [calls(("search_files", {"text": "double"})), Say("In adder/core.py.")]}
        return self.time("chat", self.project(), "-p", "Where is double?", *self.model)

    def runs(self) -> Timing:
        stored = sorted(self.folder.glob("data/runs/*/events.jsonl"))
        for number in range(len(stored), 100 * self.scale):
            (copy := self.folder / f"data/runs/20260101-000000-{number:06x}").mkdir()
            shutil.copy(stored[0], copy)
        return self.time("runs")

    def web(self) -> Timing:
        def list_runs(process: subprocess.Popen[str]) -> None:
            address = next(word for line in process.stdout for word in line.split() if "#token=" in word)
            home, _, token = address.partition("#token=")
            client.get(f"{home}api/runs/latest/50", headers={"authorization": f"Bearer {token}"}).raise_for_status()

        with httpx.Client(trust_env=False) as client:
            return self.time("web", "--port", "0", *self.model, until=list_runs)


def main(names: list[str]) -> None:
    print("| Command | Cold | Warm | Cold, ten times the size | Warm | Peak memory |\n" + "|---" * 6 + "|")
    with SteadyServer() as server, tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        benches = [Bench(Path(usual), server, 1), Bench(Path(large), server, 10)]
        for name in names:
            cells, peaks = [], []
            for bench in benches:
                shutil.rmtree(bench.folder / "cache", ignore_errors=True)
                cold, *warm = (getattr(bench, name)() for _ in range(4))
                cells += [f"{cold[0]:.2f} s", f"{statistics.median(seconds for seconds, _ in warm):.2f} s"]
                peaks.append(f"{max(memory for _, memory in (cold, *warm)):.0f}")
            print(f"| `{name}` | {' | '.join(cells)} | {' and '.join(peaks)} MiB |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["help", "doctor", "run", "resume", "check", "deps", "revise", "chat", "runs", "web"])
