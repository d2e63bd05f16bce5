"""Time from a change in the code to the results of 30 tests, against `docker build` and `docker run`.

python benchmarks/gate_speed.py
"""

import asyncio
import secrets
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import base_image
from sandbox.workspace import Workspace
from validation.gate import Gate
from validation.imports import Dependencies, Resolver

ROUNDS = 7
TESTS = "from calc import add\n" + "".join(f"def test_{n}(): assert add({n}, 3) == {n + 3}\n" for n in range(30))


def changed_project():
    code = f"# {secrets.token_hex()}\ndef add(a, b):\n    return a + b\n"
    return {"calc.py": code.encode(), "tests/test_calc.py": TESTS.encode()}


def build_and_run(image, files, tag):
    with tempfile.TemporaryDirectory() as folder:
        Workspace(Path(folder)).restore({**files, "Dockerfile": f"FROM {image.ref}\nCOPY . /app\n".encode()})
        subprocess.run(["docker", "build", "-q", "--network=none", "-t", tag, folder], check=True, capture_output=True)
    run = ["docker", "run", "--rm", "--network=none", "-w", "/app", tag, "python", "-m", "pytest", "-q"]
    subprocess.run(run, check=True, capture_output=True)


async def main():
    async with Engine.connect() as engine:
        dependencies = Dependencies(engine, await base_image(engine, None, print), Resolver())
        image = (await dependencies.for_existing(changed_project())).image
        async with Container.start(engine, image) as box:
            gate, tag = Gate(box), f"trivet-benchmark:{secrets.token_hex(4)}"
            ways = {
                "docker build + docker run": lambda files: asyncio.to_thread(build_and_run, image, files, tag),
                "Gate.examine, cold": gate.examine,
                "Gate.run, cold": gate.run,
                "Gate.run, prepared": gate.run,
                "Gate.examine, prepared": gate.examine,
            }
            times = {name: [] for name in ways}
            for _ in range(ROUNDS):
                for name, way in ways.items():
                    await asyncio.sleep(1)  # A model takes longer than this to make a change.
                    began = time.monotonic()
                    await way(changed_project())
                    times[name].append(time.monotonic() - began)
                await asyncio.to_thread(subprocess.run, ["docker", "rmi", tag], check=True, capture_output=True)
    baseline = statistics.median(times["docker build + docker run"])
    for name, seconds in times.items():
        print(f"{name:28}{statistics.median(seconds):6.2f} s {baseline / statistics.median(seconds):5.1f}x")


if __name__ == "__main__":
    asyncio.run(main())
