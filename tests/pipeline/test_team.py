"""Runs with several engineers and testers, on scripted replies."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from pipeline.events import Claimed
from pipeline.flow import carry_out
from pipeline.records import find
from pipeline.runs import Job, Run, replay_of
from pipeline.settings import Settings
from pipeline.team import team_size
from roles.core.events import Replied, Returned
from roles.spec import Spec
from tests.support import calc
from tests.support.llm import calls, writes

MODULES = [
    {"path": "adder/sums.py", "interface": ["def add(a: int, b: int) -> int"]},
    {"path": "adder/scale.py", "interface": ["def double(a: int) -> int"]},
]
CODE = {
    "adder/sums.py": "def add(a, b):\n    return a + b + (a == b)\n",
    "adder/scale.py": "from adder.sums import add\n\n\ndef double(a):\n    return add(a, a)\n",
    "adder/__main__.py": calc.MAIN.replace(
        "core import add, double", "scale import double\nfrom adder.sums import add"
    ),
}
TESTS = {
    "1": "from adder.sums import add\n\n\ndef test_r1_add():\n    assert add(1, 2) == 3\n",
    "2": "from adder.scale import double\n\n\ndef test_r2_double():\n    assert double(4) == 8\n",
}


def engineer(body):
    task = next(message["content"] for message in reversed(body["messages"]) if message["role"] == "user")
    if "traced a failure" in task:
        return calc.edit(" + (a == b)", "", "adder/sums.py")
    if "does not pass" not in task:
        path = re.search(r"Write (\S+)\.$", task)[1]
        return writes({path: CODE[path]})
    if body["messages"][-1]["role"] == "user":
        return calc.edit(" + (a == b)", " + 0", "adder/sums.py")
    return calls(("finish", {"refer": [{"path": "adder/sums.py", "reason": "add(4, 4) is 9."}]}))


def a_tester(body):
    number = re.search(r"Write tests/test_adder_(\d)\.py", json.dumps(body))[1]
    return writes({f"tests/test_adder_{number}.py": TESTS[number]})


async def test_each_engineer_owns_its_files_and_a_failure_finds_its_owner(develop):
    script = {"architect": [calc.spec(modules=MODULES)], "engineer": [engineer] * 9, "tester": [a_tester] * 2}
    report = await develop(settings={"engineers": 2}, **script)
    assert (report.verdict, report.iterations, report.tests.counted) == ("pass", 2, 2)
    assert (Path(report.output_dir) / "adder/sums.py").read_text() == "def add(a, b):\n    return a + b\n"

    def course(run_id):
        events = find(run_id).events()
        owners = {event.path: event.agent for event in events if isinstance(event, Claimed)}
        refused = [(each.agent, each.caption) for each in events if isinstance(each, Returned) and not each.ok]
        return owners, refused, sorted(event.agent for event in events if isinstance(event, Replied))

    owners, refused, replies = course(report.run_id)
    assert owners.keys() == CODE.keys()
    assert refused[0] == (owners["adder/scale.py"], "edit_file adder/sums.py")
    assert {"engineer.1", "engineer.2", "tester.1", "tester.2"} < set(replies)

    again = await carry_out(replay_of(report.run_id, Settings()), Run(Settings().budget()))
    assert (again.verdict, course(again.run_id)) == ("pass", (owners, refused, replies))


@pytest.mark.parametrize(
    ("modules", "lines", "asked", "size"),
    [
        (1, 900, None, 1),
        (8, 60, None, 1),
        (4, 160, None, 2),
        (30, 200, None, 4),
        (30, 0, 9, 9),
        (2, 9, 9, 2),
        (9, 200, 1, 1),
    ],
)
def test_the_size_of_the_team_follows_the_spec(modules, lines, asked, size):
    listed = [{"path": f"adder/part_{number}.py", "interface": [], "lines": lines} for number in range(modules)]
    spec = Spec.model_validate(
        calc.SPEC | {"kind": "library", "modules": listed, "examples": [{"input": "f()", "output": "1"}]}
    )
    assert team_size(SimpleNamespace(job=Job("", Settings(engineers=asked))), spec) == size
