"""Prints the table of speed targets, in about ten minutes: pip install llm-sandbox; python -m benchmarks.speed

calculator.jsonl holds a capable model's replies to the real prompts for examples/calculator.txt.
"""

import asyncio
import json
import math
import time
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

from benchmarks import gate_speed
from benchmarks.paced import LATENCY, RATE, Paced, develop
from sandbox.engine import Engine
from sandbox.images import Image
from sandbox.workspace import Files

RECORDING = Path(__file__).with_name("calculator.jsonl")
PLAN, REPORT = 3000, 1600  # tokens, in the serial design


def serial(project: Files, image: Image) -> tuple[float, int]:
    """Seconds and output tokens. It writes only the final files, with no call around them and no start-up."""
    code, tests = (
        sum(len(text) for path, text in project.items() if path.endswith(".py") and path.startswith("tests/") == side)
        // 4
        for side in (False, True)
    )
    began = time.monotonic()
    for tokens in (PLAN, code, tests):
        time.sleep(LATENCY + tokens / RATE)
    with gate_speed.scratch_tag() as tag:
        gate_speed.build_and_run(image, project, tag)
        time.sleep(LATENCY + REPORT / RATE)
        return time.monotonic() - began, PLAN + code + tests + REPORT


def prefixes(server: Paced) -> tuple[float, float]:
    """In an agent's later requests: the share that repeats the one before, and the share of that one which is kept."""
    texts = [
        [json.dumps([body["tools"], *body["messages"]])[:-1] for body in each] for each in server.conversations.values()
    ]
    pairs = [pair for each in texts for pair in pairwise(each)]
    common = sum(len(commonprefix(pair)) for pair in pairs)  # noqa: RUF071
    return common / sum(len(later) for _, later in pairs), common / sum(len(earlier) for earlier, _ in pairs)


async def image_for(project: Files) -> Image:
    async with Engine.connect() as engine:
        return await gate_speed.image_for(engine, project)


def main() -> None:
    with Paced(RECORDING, math.inf) as server:
        project = develop(server).project  # warms the caches
    with Paced(RECORDING) as server:
        seconds = develop(server).seconds
    baseline, tokens = serial(project, asyncio.run(image_for(project)))
    gate = asyncio.run(gate_speed.measure())
    plain, examined = gate["Gate.run, prepared"], gate["Gate.examine, prepared"]
    calls, (repeated, kept) = [len(each) for each in server.conversations.values()], prefixes(server)

    def faster(rival: str) -> str:
        return f"{gate[rival] / plain:.1f} times as fast; {gate[rival] / examined:.1f} with every check"

    tested, path = f"{plain:.2f} s; {examined:.2f} s with every check", server.critical_path
    rows = [
        ("Work", "Trivet", "Baseline", "Ratio", "Target"),
        ("---",) * 5,
        (
            "Description to verdict",
            f"{seconds:.0f} s",
            f"The serial design: {baseline:.0f} s",
            f"{seconds / baseline:.2f}",
            "0.5",
        ),
        (
            "The same run",
            f"{seconds:.0f} s",
            f"The model's critical path: {path:.0f} s",
            f"{seconds / path:.2f}",
            "1.05",
        ),
        (
            "A change to 30 results",
            tested,
            f"`docker build` and `run`: {gate[gate_speed.DOCKER]:.2f} s",
            faster(gate_speed.DOCKER),
            "5",
        ),
        ("The same", tested, f"llm-sandbox: {gate[gate_speed.LLM_SANDBOX]:.2f} s", faster(gate_speed.LLM_SANDBOX), "2"),
        (
            "Model calls",
            f"{sum(calls)}, by {len(calls)} agents",
            "The serial design: 4",
            f"At most {max(calls)} an agent",
            "2",
        ),
        (
            "Output tokens",
            f"{server.output:,}",
            f"The serial design: {tokens:,}",
            f"{server.output / tokens:.2f}",
            "Below 1",
        ),
        ("Later turns", f"{kept:.0%} of the request before is kept", "", f"{repeated:.0%} of the input", "90%"),
    ]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
