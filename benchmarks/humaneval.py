"""One bare reply of a model against the pipeline with the same model, on HumanEval. Hidden tests decide for both.

    pip install --no-deps human-eval
    python -m benchmarks.humaneval FOLDER --model local

The same command goes on where it stopped. No reply's code runs outside the sandbox.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

from human_eval.data import read_problems as read_tasks

from pipeline import casting, settings
from pipeline.batch import hidden, summary
from pipeline.batch.problems import Problem, read_problems
from roles.core.model import Model, Request, Stalled, message
from roles.models.prose import without_thoughts
from sandbox.workspace import Workspace

ASK = """A Python library that implements the function `{entry_point}`, with this signature and docstring.

```python
{stub}
```"""
BARE = "Write it as one whole Python file, in one fenced code block."
# The stub comes first, since some checks call the helpers that it defines.
TEST = """{prompt}
    pass

{test}

from solution import {entry_point}


def test_hidden():
    check({entry_point})
"""


def lay_out(folder: Path, count: int) -> None:
    """Tasks from all over the set, whose first ones are its easiest."""
    tasks = list(read_tasks().values())
    for task in (tasks[number * len(tasks) // count] for number in range(count)):
        name = task["task_id"].replace("/", "-")
        Workspace(folder).write(f"{name}.md", ASK.format(stub=task["prompt"].strip(), **task).encode())
        Workspace(folder).write(f"{name}.hidden/test_hidden.py", TEST.format(**task).encode())


async def bare_reply(model: Model, problem: Problem) -> str:
    ask = [message("user", f"{problem.description}\n\n{BARE}")]
    try:
        return (await model.complete(Request("bare", ask, is_enough=lambda text: text.count("```") > 1))).text
    except Stalled:
        return ""


def code_in(reply: str, problem: Problem) -> bytes:
    """After the stub's imports, which a reply often takes as given."""
    text = without_thoughts(reply)
    fence = re.search(r"```[^\n]*\n(.*?)(?:```|\Z)", text, re.S)
    code = fence[1] if fence else text
    imports = re.findall(r"(?m)^(?:from \S+ )?import .*", problem.description)
    return "\n".join([code] if "__future__" in code else [*imports, code]).encode()


async def bare(folder: Path, problems: list[Problem], chosen: settings.Settings) -> list[bool]:
    kept = Workspace(folder)
    if waiting := [problem for problem in problems if not kept.exists(f"{problem.id}.json")]:
        model = (await casting.open_models({"bare": chosen.model}, chosen, print))["bare"]
        for problem in waiting:
            reply = await bare_reply(model, problem)
            failure = await hidden.failure_of({"solution.py": code_in(reply, problem)}, problem.hidden_tests, chosen)
            kept.write(f"{problem.id}.json", json.dumps({"reply": reply, "failure": failure}).encode())
            print(f"{problem.id}, bare: {failure or 'solved'}"[:200], file=sys.stderr)
    return [json.loads(kept.read(f"{problem.id}.json"))["failure"] is None for problem in problems]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--api-base")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    home = options.folder / re.sub(r"\W+", "-", options.model)
    tasks, results = home / f"tasks-{options.count}", home / "pipeline"

    lay_out(tasks, options.count)
    command = [sys.executable, "-m", "pipeline", "batch", tasks, "--output-dir", results, f"--jobs={options.jobs}"]
    command += [f"--model={options.model}", "--search=false"]  # the solutions are on the web
    command += [f"--api-base={options.api_base}"] if options.api_base else []
    # Before the bare replies, so that an embedded model is never in memory twice.
    if (status := subprocess.run(command, stdout=subprocess.DEVNULL).returncode) not in (0, 1, 3, 4):
        sys.exit(status)
    [piped] = json.loads((results / summary.JSON).read_bytes())["models"]
    chosen = settings.load({"model": options.model, "api_base": options.api_base})
    solved = asyncio.run(bare(home / "bare", read_problems(tasks), chosen))

    print(f"{'':12}{'Tasks':>6}{'Solved':>8}{'Offered as right':>18}{'False passes':>14}")
    print(f"{'Bare reply':12}{len(solved):6}{sum(solved):8}{len(solved):18}{solved.count(False):14}")
    print(f"{'Pipeline':12}{piped['jobs']:6}{piped['solved']:8}{piped['passed']:18}{piped['false_passes']:14}")
    if left := piped["errors"] + piped["unfinished"]:
        print(f"{left} of the pipeline's jobs are not over, and count as unsolved. Run this again to go on.")


if __name__ == "__main__":
    main()
