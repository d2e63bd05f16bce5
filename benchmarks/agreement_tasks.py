"""Recorded HumanEval output as Trivet's candidates, suite and spec, and what the sandbox makes of them. No labels."""

import ast
import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from textwrap import indent
from typing import Literal, TypeVar

from pydantic import BaseModel

from roles.spec import Module, Spec
from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import base_image
from sandbox.workspace import Files, Workspace
from validation.agreement import Probe, probe
from validation.gate import Evidence, Gate
from validation.imports import Dependencies, Resolver

T = TypeVar("T")

PACKAGE = "solution"
BOXES = 2
TEST_SECONDS = 5
PROBE_SECONDS = 600
"""Ample, so that a busy machine measures the same."""


class Code(BaseModel):
    code: str


class Task(BaseModel):
    task: str
    description: str
    function: str
    solutions: tuple[Code, ...]
    tests: tuple[Code, ...]

    @property
    def candidates(self) -> list[Files]:
        """As is usual with HumanEval, a solution may rely on the imports and helpers in the description."""
        return [{f"{PACKAGE}/__init__.py": f"{self.description}\n{each.code}".encode()} for each in self.solutions]

    @property
    def suite(self) -> Files:
        tests = (f"def test_r1_{number}():\n{indent(test.code, '    ')}\n" for number, test in enumerate(self.tests, 1))
        return {"tests/test_solution.py": "\n\n".join((f"import math\n\nfrom {PACKAGE} import *\n", *tests)).encode()}

    @property
    def spec(self) -> Spec:
        """The barest one: it adds nothing to the description, and so has none of the examples that a run demands."""
        functions = (node for node in ast.parse(self.description).body if isinstance(node, ast.FunctionDef))
        signatures = tuple(f"def {node.name}({ast.unparse(node.args)})" for node in functions)
        return Spec.model_construct(
            package=PACKAGE,
            kind="library",
            summary=f"The function `{self.function}`.",
            behaviours=(f"`{self.function}` does what the description says.",),
            modules=(Module(path=f"{PACKAGE}/__init__.py", interface=signatures),),
            third_party_packages=(),
            examples=(),
        )


class Measurement(BaseModel):
    format: Literal[1] = 1
    evidence: tuple[Evidence, ...]
    probe: Probe


async def measure(tasks: Sequence[Task], store: Workspace) -> list[Measurement]:
    """Each task is measured once and kept in `store`, so that requests and their replay rest on the same facts."""

    def place(task: Task) -> str:
        return f"measurements/{Path(task.task).name}.json"

    async def one(box: Container, task: Task) -> None:
        evidence = await run_suite(box, task.candidates, task.suite)
        found = await probe(box, task.candidates, task.suite, [f"{PACKAGE}:{task.function}"], PROBE_SECONDS)
        store.write(place(task), Measurement(evidence=evidence, probe=found).model_dump_json().encode())
        print(f"Measured {task.task}", file=sys.stderr)

    await in_sandbox([task for task in tasks if not store.exists(place(task))], one)
    return [Measurement.model_validate_json(store.read(place(task))) for task in tasks]


async def run_suite(box: Container, candidates: Sequence[Files], suite: Files) -> tuple[Evidence, ...]:
    gate = Gate(box, TEST_SECONDS)
    return tuple([await gate.run({**candidate, **suite}) for candidate in candidates])


async def in_sandbox(jobs: Sequence[T], work: Callable[[Container, T], Awaitable[None]]) -> None:
    if not jobs:
        return
    waiting = iter(jobs)
    async with Engine.connect() as engine:
        base = await base_image(engine, None, lambda text: print(text, file=sys.stderr))
        image = (await Dependencies(engine, base, Resolver()).provide({})).image

        async def worker() -> None:
            async with Container.start(engine, image) as box:
                for job in waiting:
                    await work(box, job)

        async with asyncio.TaskGroup() as group:
            for _ in range(BOXES):
                group.create_task(worker())
