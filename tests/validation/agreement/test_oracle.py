import json

import pytest
from pydantic import ValidationError

from roles.core.agent import Agent
from roles.core.budget import Budget
from roles.core.events import Replied, Returned
from roles.core.log import Log, read
from roles.core.model import Reply
from roles.models.replay import Replay
from roles.oracle import Ruling, as_tests, oracle
from roles.prompts import prompt
from roles.spec import Spec
from validation.agreement import Disagreement
from validation.gate import Gate

SPEC = Spec(
    package="pkg",
    kind="library",
    summary="Halves.",
    behaviours=("Halves each number.", "Refuses an empty list."),
    modules=[{"path": "pkg/__init__.py", "interface": ["def halves(xs: list) -> list", "class Empty(ValueError)"]}],
    third_party_packages=(),
    examples=[{"input": "halves([2])", "output": "[1.0]"}],
)
CODE = b"""
class Empty(ValueError): pass
def halves(xs):
    if not xs: raise Empty
    return [(x * 0.1) * 5 for x in xs]
"""


def ruling(call="halves([3])", outcome="returns", result="[1.5]", requirement="R1"):
    return Ruling(call=call, reason='"""\nimport os', outcome=outcome, result=result, requirement=requirement)


def asked(*calls):
    return [Disagreement("pkg:halves", call, ("[1]", "unknown", "[1]", "raises Empty")) for call in calls]


async def test_rulings_become_tests_that_name_their_requirement_and_count(box):
    rulings = [
        ruling("`halves([ 3 ])`"),
        ruling("halves([])", "raises", "Empty", "R2"),
        ruling("halves([-1])", "open", "", ""),
        ruling("halves([5])", result="[2]"),
        ruling("halves([7])"),
    ]
    tests = as_tests(rulings, asked("halves([3])", "halves([])", "halves([-1])", "halves([5])"), SPEC)
    evidence = await Gate(box).examine({"pkg/__init__.py": CODE, "tests/test_rulings.py": tests})

    assert [(case.requirements, case.outcome, case.counted) for case in evidence.cases] == [
        (("R1",), "passed", True),
        (("R2",), "passed", True),
        (("R1",), "failed", True),
    ]
    assert b"import os" not in tests


@pytest.mark.parametrize("fields", [{"result": "print(1)"}, {"result": "1\nimport os"}, {"call": "halves(print(1))"}])
def test_code_is_no_ruling(fields):
    with pytest.raises(ValidationError):
        ruling(**fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"requirement": "R3"},
        {"requirement": "R1(): pass\ndef x"},
        {"outcome": "raises", "result": "print"},
        {"outcome": "raises", "result": "halves"},
        {"outcome": "raises", "result": "ValueError, print(1)"},
        {"outcome": "open"},
        {"call": "exec('1')"},
    ],
)
def test_a_name_that_nobody_defined_reaches_no_test(fields):
    assert as_tests([ruling(**fields)], asked("halves([3])", "exec('1')"), SPEC) == b""


async def test_the_oracle_is_told_what_to_mend(tmp_path):
    def finish(each):
        function = {"name": "finish", "arguments": json.dumps({"rulings": [each.model_dump()]})}
        message = {"role": "assistant", "tool_calls": [{"id": each.requirement, "function": function}]}
        return Replied(agent="oracle", reply=Reply(message=message))

    log, model = Log(tmp_path / "log"), Replay([finish(ruling(requirement="R9")), finish(ruling())])
    task = prompt("oracle_task", description="Halve them.", spec=SPEC, disagreements=asked("halves([3])"))
    async with Agent("oracle", oracle(SPEC), model, log, Budget()) as agent:
        answer = await agent.run(task)

    assert answer.rulings == (ruling(),)
    assert "must be one of R1, R2" in next(event.text for event in read(log.path) if isinstance(event, Returned))
    assert task.endswith("- halves([3])\n  seen: [1] | raises Empty")
