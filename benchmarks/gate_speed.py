"""Time from a change in the code to the results of 30 tests, against `docker build` and against llm-sandbox.

pip install llm-sandbox; python -m benchmarks.gate_speed
"""

import asyncio
import secrets
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from llm_sandbox import SandboxSession

from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import Image, base_image
from sandbox.workspace import Files, Workspace
from validation.gate import Gate
from validation.imports import Dependencies, Resolver

ROUNDS = 7
TESTS = "from calc import add\n" + "".join(f"def test_{n}(): assert add({n}, 3) == {n + 3}\n" for n in range(30))
DOCKER, LLM_SANDBOX = "docker build + docker run", "llm-sandbox, in an open session"


def changed_project() -> Files:
    code = f"# {secrets.token_hex()}\ndef add(a, b):\n    return a + b\n"
    return {"calc.py": code.encode(), "tests/test_calc.py": TESTS.encode()}


@contextmanager
def scratch_tag() -> Iterator[str]:
    tag = f"trivet-benchmark:{secrets.token_hex(4)}"
    try:
        yield tag
    finally:
        subprocess.run(["docker", "rmi", tag], capture_output=True)


def build_and_run(image: Image, files: Files, tag: str) -> None:
    dockerfile = f"FROM {image.ref}\nCOPY . /app\n".encode()
    with tempfile.TemporaryDirectory() as folder:
        Workspace(Path(folder)).restore({**files, ".dockerignore": b"", "Dockerfile": dockerfile})
        subprocess.run(["docker", "build", "-q", "--network=none", "-t", tag, folder], check=True, capture_output=True)
    run = ["docker", "run", "--rm", "--network=none", "-w", "/app", tag, "python", "-m", "pytest", "-q"]
    subprocess.run(run, check=True, capture_output=True)


def copy_and_run(session: SandboxSession, files: Files) -> None:
    """Its fastest way: the container is up, the packages are there, and only the changed file goes in."""
    with tempfile.TemporaryDirectory() as folder:
        Workspace(Path(folder)).restore(files)
        for path in files:
            session.copy_to_runtime(f"{folder}/{path}", f"/sandbox/{path}")
    assert not session.execute_command("python -m pytest -q", workdir="/sandbox").exit_code


async def image_for(engine: Engine, files: Files) -> Image:
    return (
        await Dependencies(engine, await base_image(engine, None, lambda _: None), Resolver()).for_existing(files)
    ).image


async def measure() -> dict[str, float]:
    """The median seconds of each way."""
    async with Engine.connect() as engine:
        image = await image_for(engine, changed_project())
        options = {"skip_environment_setup": True, "keep_template": True, "runtime_configs": {"network_mode": "none"}}
        async with Container.start(engine, image) as box:
            with SandboxSession(image=image.ref, **options) as session:
                copy_and_run(session, changed_project())
                gate = Gate(box)
                ways = {
                    DOCKER: lambda files: asyncio.to_thread(build_and_run, image, files, tag),
                    LLM_SANDBOX: lambda files: asyncio.to_thread(copy_and_run, session, {"calc.py": files["calc.py"]}),
                    "Gate.examine, cold": gate.examine,
                    "Gate.run, cold": gate.run,
                    "Gate.run, prepared": gate.run,
                    "Gate.examine, prepared": gate.examine,
                }
                times = {name: [] for name in ways}
                for _ in range(ROUNDS):
                    with scratch_tag() as tag:
                        for name, way in ways.items():
                            await asyncio.sleep(1)  # A model takes longer than this to make a change.
                            began = time.monotonic()
                            await way(changed_project())
                            times[name].append(time.monotonic() - began)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


if __name__ == "__main__":
    medians = asyncio.run(measure())
    for name, seconds in medians.items():
        print(f"{name:32}{seconds:6.2f} s {medians[DOCKER] / seconds:5.1f}x")
