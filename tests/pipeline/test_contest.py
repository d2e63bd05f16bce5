"""Several candidates, and the stronger model."""

import re
from pathlib import Path

from tests.support import calc
from tests.support.llm import calls

SUBTLY_WRONG = calc.CORE.replace("a * 2", "a * 2 if a > 100 else 0")


def rule_on_doubles(body):
    """What a careful architect would say."""
    numbers = re.findall(r"^- double\((-?\d+)\)", body["messages"][-1]["content"], re.M)
    ruling = {"reason": "Twice.", "outcome": "returns", "requirement": "R2"}
    return calls(
        ("finish", {"rulings": [ruling | {"call": f"double({n})", "result": str(2 * int(n))} for n in numbers]})
    )


async def test_differing_inputs_become_tests_that_overrule_a_wrong_majority(develop, server):
    solutions = [calc.code(SUBTLY_WRONG), calc.code(SUBTLY_WRONG), calc.code()]
    report = await develop(engineer=solutions, oracle=[rule_on_doubles], settings={"candidates": 3})
    assert (report.verdict, report.iterations) == ("pass", 1)
    assert Path(report.output_dir, "adder/core.py").read_text() == calc.CORE
    assert "def test_r2_ruling_1_on_double" in Path(report.output_dir, "tests/test_rulings.py").read_text()
    assert "a > 100" not in server.seen_by("oracle")


async def test_a_test_that_all_fail_is_reviewed_first_and_survivors_go_to_the_tester_once(develop, server):
    wrong = calc.TESTS.replace("(7, 7, 14)", "(7, 7, 15)")
    untested = calc.CORE.replace("return a * 2", "return a * 2 if a != 5 else 10")
    added = calc.TESTS + "\n\ndef test_r2_five():\n    assert double(5) == 10\n"
    report = await develop(
        engineer=[calc.code(untested)] * 2,
        tester=[calc.suite(wrong), calc.suite(), calc.suite(added)],
        arbiter=[calc.ruling(is_wrong=True)],
        settings={"candidates": 2, "max_iterations": 1},
    )
    assert (report.verdict, report.tests.passed) == ("pass", 7)
    assert report.disputes[0].claim == "All 2 independent solutions fail it."
    assert "No test noticed this change in `double`" in server.seen_by("tester")
    assert (len(server.requests["tester"]), len(server.requests["engineer"])) == (3, 2)


async def test_a_stronger_model_takes_over_a_stuck_repair(develop, server):
    def by_model(body):
        return calc.edit("a * 3", "a * 2") if body["model"] == "strong" else calls(("finish", {}))

    replies = [calc.code(calc.WRONG_CORE), by_model, by_model]
    report = await develop(engineer=replies, settings={"strong_model": "openai/strong"})
    assert (report.verdict, report.iterations) == ("pass", 3)
    assert [body["model"] for body in server.requests["engineer"]] == ["mock", "mock", "strong"]
    assert calc.DESCRIPTION in server.seen_by("engineer")
