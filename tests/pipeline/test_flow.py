"""Whole runs through litellm and real containers, on scripted replies."""

import asyncio
import json
import tomllib
from pathlib import Path

import pytest

from tests.support import calc
from tests.support.llm import ModelServer, Refuse, Say, calls, writes

ONCE = {"max_iterations": 1}


def delivered(report, path):
    return (Path(report.output_dir) / path).read_text()


def shell(command):
    return calls(("shell", {"command": command}))


def dispute(subject):
    return calls(("dispute", {"subject": subject, "claim": "It contradicts the description."}))


async def test_a_first_try_pass_takes_one_call_a_role(develop, server, base):
    report = await develop()
    assert (report.verdict, report.score, report.iterations) == ("pass", 100, 1)
    assert {role: len(requests) for role, requests in server.requests.items()} == dict.fromkeys(server.requests, 1)
    assert all(calc.DESCRIPTION in server.seen_by(role) for role in ("architect", "engineer", "tester"))
    assert [example.passed for example in report.examples] == [True]
    assert report.strength.coverage > 0

    root = Path.cwd() / "adder"
    assert report.output_dir == str(root)
    assert sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()) == [
        *(".dockerignore", ".gitignore", "Dockerfile", "README.md", "REPORT.md"),
        *("adder/__init__.py", "adder/__main__.py", "adder/core.py"),
        *("pyproject.toml", "requirements-test.txt", "requirements.txt", "tests/test_adder.py"),
    ]
    assert f"python:{base.python}-slim" in delivered(report, "Dockerfile")
    assert "docker run --rm adder 2 3\n5" in delivered(report, "README.md")
    assert "| R2 | double returns twice the number. | test_r2_double | 3 of 3 passed |" in delivered(
        report, "REPORT.md"
    )


async def test_a_repair_works_from_values_and_the_tester_never_sees_the_code(develop, server):
    report = await develop(engineer=[calc.code(calc.WRONG_CORE), calc.edit("a * 3", "a * 2")])
    assert (report.verdict, report.iterations) == ("pass", 2)
    assert "303 == 202" in server.seen_by("engineer")
    assert "a * " not in server.seen_by("tester")


async def test_the_engineer_can_run_the_checks_during_a_repair(develop, server):
    check = calls(("run_checks", {}))
    fix = calls(calc.edit("a * 3", "a * 2").calls[0], ("run_checks", {}))
    report = await develop(engineer=[check, calc.code(calc.WRONG_CORE), fix, writes({})])
    assert report.verdict == "pass"
    assert "still being written" in server.seen_by("engineer")
    assert "The project passes." in server.seen_by("engineer")


async def test_a_worse_repair_is_undone_and_two_idle_rounds_end_the_run(develop, server):
    worse = calc.edit("a + b", "a - b")
    report = await develop(engineer=[calc.code(calc.WRONG_CORE), *[worse] * 5], settings={"max_iterations": 9})
    assert (report.verdict, report.score, report.iterations) == ("fail", 50, 3)
    assert "so it was undone" in server.seen_by("engineer")
    assert delivered(report, "adder/core.py") == calc.WRONG_CORE
    assert "did not pass" in delivered(report, "README.md")


async def test_a_spent_budget_stops_all_calls_and_keeps_the_best_attempt(develop, server):
    costly = Say(calls=calc.code(calc.WRONG_CORE).calls, prompt_tokens=50_000, delay=0.5)
    report = await develop(engineer=[costly, calc.code()], settings={"budget_tokens": 50_000})
    assert (report.verdict, report.score) == ("fail", 50)
    assert len(server.requests["engineer"]) == 1


async def test_the_engineer_cannot_touch_the_tests_or_their_configuration(develop, server):
    easy = "def test_r1_r2_easy():\n    assert True\n"
    by_tool = writes({"tests/test_adder.py": easy, "conftest.py": "", "adder/conftest.py": "", "pyproject.toml": ""})
    by_shell = shell("mkdir -p tests; echo x=1 > tests/conftest.py; echo 'y = 1' > adder/made.py; echo 6 passed")
    replies = [calc.code(calc.WRONG_CORE), by_tool, by_shell, Say("All 6 tests pass.")]
    report = await develop(engineer=replies)
    assert (report.verdict, report.score) == ("fail", 50)
    assert delivered(report, "tests/test_adder.py") == calc.TESTS
    assert "Not yours to write, so not kept: tests/conftest.py" in server.seen_by("engineer")
    assert delivered(report, "adder/made.py") == "y = 1\n"


async def test_a_typo_in_the_entry_point_fails_although_every_test_passes(develop):
    report = await develop(engineer=[calc.code(main=calc.MAIN.replace("sys.argv", "sys.arg"))], settings=ONCE)
    assert (report.verdict, report.score) == ("fail", 100)
    assert "fails in the container" in report.reasons[0]


async def test_stubs_and_missing_files_come_back_before_the_gate(develop, server):
    stub = writes({"adder/core.py": calc.CORE.replace("return a * 2", "...")})
    report = await develop(engineer=[stub, calc.code()], settings=ONCE)
    assert report.verdict == "pass"
    assert "`double` in adder/core.py is a stub.\n- Write adder/__main__.py." in server.seen_by("engineer")


async def test_a_tester_that_refuses_is_asked_again_and_then_the_run_fails(develop, server):
    report = await develop(tester=[Say("I cannot help."), Say("tests/test_a.py\n```python\ndef te", cut_off=True)])
    assert (report.verdict, report.score) == ("fail", 0)
    assert len(server.requests["tester"]) > 2
    assert not (Path(report.output_dir) / "tests").exists()


async def test_an_architect_without_a_spec_fails_the_run_and_delivers_nothing(develop):
    report = await develop(architect=[])
    assert (report.verdict, report.output_dir) == ("fail", None)
    assert not any(Path.cwd().iterdir())


async def test_a_test_that_reaches_for_the_network_goes_to_the_tester(develop, server):
    online = calc.TESTS + "\n\ndef test_r1_online():\n    import urllib.request\n"
    online += "    assert add(len(urllib.request.urlopen('http://example.invalid').read()), 1)\n"
    mended = calc.TESTS + "\n\ndef test_r1_online():\n    assert add(0, 1) == 1\n"
    report = await develop(tester=[calc.suite(online), calc.suite(mended)])
    assert report.verdict == "pass"
    assert "Mend test_r1_online" in server.seen_by("tester")
    assert len(server.requests["engineer"]) == 1


async def test_a_tester_cannot_swap_in_an_easier_suite(develop):
    faulty = calc.TESTS + "\n\ndef test_r1_faulty(no_such_fixture):\n    assert add(1, 1) == 2\n"
    easier = calc.TESTS.replace("== twice", "> 0")
    report = await develop(engineer=[calc.code(calc.WRONG_CORE)], tester=[calc.suite(faulty), calc.suite(easier)])
    assert report.verdict == "fail"
    assert delivered(report, "tests/test_adder.py") == faulty


async def test_a_requirement_without_a_counted_test_goes_back_to_the_tester(develop, server):
    idle = calc.TESTS.replace("double(a) == twice", "callable(double)")
    added = idle + "\n\ndef test_r2_really():\n    assert double(4) == 8\n"
    report = await develop(tester=[calc.suite(idle), calc.suite(added)])
    assert (report.verdict, len(report.uncounted)) == ("pass", 3)
    assert "R2 has no test that fails" in server.seen_by("tester")


async def test_code_fitted_to_the_visible_inputs_fails_whatever_the_score(develop, server):
    fitted = calc.edit("return a * 3", "return {101: 202, 404: 808}.get(a, a * 3)")
    report = await develop(engineer=[calc.code(calc.WRONG_CORE), fitted], settings={"pass_threshold": 80})
    assert report.verdict == "fail"
    assert report.score > 80
    assert "held back" in report.reasons[0]
    assert "R2 also fails in a test that is held back" in server.seen_by("engineer")
    assert "606" not in server.seen_by("engineer").partition("does not pass yet")[2].partition("Mend the cause")[0]


async def test_right_code_with_a_wrong_test_passes_after_a_dispute(develop, server):
    wrong = calc.TESTS.replace("(7, 7, 14)", "(7, 7, 15)")
    report = await develop(
        engineer=[calc.code(), dispute("test_r1_add"), writes({})],
        tester=[calc.suite(wrong), calc.suite()],
        arbiter=[calc.ruling(is_wrong=True)],
    )
    assert (report.verdict, [each.upheld for each in report.disputes]) == ("pass", [True])
    assert "(7, 7, 15)" in server.seen_by("arbiter")
    assert "a + b" not in server.seen_by("arbiter")
    assert "| test_r1_add | It contradicts the description. | Upheld." in delivered(report, "REPORT.md")


async def test_a_dispute_against_a_right_test_changes_nothing_however_often(develop, server):
    report = await develop(
        engineer=[calc.code(calc.WRONG_CORE), dispute("test_r2_double"), dispute("R2"), writes({})],
        arbiter=[calc.ruling(is_wrong=False), calc.ruling(is_wrong=True)],
    )
    assert (report.verdict, [each.upheld for each in report.disputes]) == ("fail", [False])
    assert delivered(report, "tests/test_adder.py") == calc.TESTS
    assert len(server.requests["tester"]) == 1


async def test_the_architects_example_can_be_disputed_but_not_the_users(develop, server):
    report = await develop(
        architect=[calc.spec(examples=[*calc.SPEC["examples"], {"input": "21", "output": "41"}])],
        engineer=[calc.code(), dispute("E1"), dispute("E2"), writes({})],
        arbiter=[calc.ruling(is_wrong=True, right_output="42")],
    )
    assert (report.verdict, [example.output for example in report.examples]) == ("pass", ["5", "42"])
    assert "The user wrote this example" in server.seen_by("engineer")


async def test_the_users_tests_must_all_pass_and_cannot_be_disputed(develop, server):
    mine = {"tests/user/test_adder.py": b"from adder.core import add\n\ndef test_mine():\n    assert add(1, 1) == 3\n"}
    report = await develop(
        user_tests=mine, engineer=[calc.code(), dispute("test_mine")], settings={"pass_threshold": 50}
    )
    assert report.verdict == "fail"
    assert report.reasons == ("tests/user/test_adder.py::test_mine must pass (failed).",)
    assert "The user wrote this test" in server.seen_by("engineer")
    assert "tests/user/test_adder.py" in server.seen_by("architect")


async def test_the_users_doctests_hold_even_if_the_architect_drops_them(develop):
    library = calc.spec(kind="library", examples=[{"input": "add(2, 3)", "output": "5"}])
    report = await develop(description="Adds numbers.\n>>> double(0.5)\n0", architect=[library], settings=ONCE)
    assert [(example.input, example.passed) for example in report.examples] == [
        ("double(0.5)", False),
        ("add(2, 3)", True),
    ]
    assert report.verdict == "fail"


async def test_a_model_without_tool_calls_works_through_the_same_roles(develop):
    core = f"```python\n{calc.CORE}```\nand\n```python\n{calc.MAIN}```"
    tests = f"```python\n{calc.TESTS.partition('double')[2]}```"  # without its imports
    architect = [Refuse(400, "tiny does not support tools"), Say(json.dumps(calc.SPEC))]
    report = await develop(architect=architect, engineer=[Say(core)], tester=[Say(tests)])
    assert report.verdict == "pass"
    assert delivered(report, "tests/test_adder.py").startswith("import pytest\nfrom adder.core import add\n")


async def test_the_models_text_stays_text_in_the_delivered_files(develop):
    summary = 'Adds."\n[tool.evil]\nRUN touch /x <script>![](http://example.invalid/p.png)'
    report = await develop(architect=[calc.spec(summary=summary)])
    assert report.verdict == "pass"
    assert tomllib.loads(delivered(report, "pyproject.toml"))["project"]["description"] == " ".join(summary.split())
    assert "touch" not in delivered(report, "Dockerfile")
    assert r"\<script>!\[](" in delivered(report, "README.md")


@pytest.mark.parametrize("requirement", ["-e ./x", "--index-url http://127.0.0.1:9", "x @ file:///tmp/x"])
async def test_only_plain_names_are_taken_as_packages(develop, server, requirement):
    report = await develop(architect=[calc.spec(third_party_packages=[requirement])])
    assert report.output_dir is None
    assert requirement in server.seen_by("architect").partition("Not finished yet")[2]


async def test_two_runs_at_once_each_get_their_own_verdict_and_folder(develop):
    with ModelServer() as other:
        right, wrong = await asyncio.gather(
            develop(), develop(using=other, engineer=[calc.code(calc.WRONG_CORE)], settings=ONCE)
        )
    assert (right.verdict, wrong.verdict) == ("pass", "fail")
    assert (delivered(right, "adder/core.py"), delivered(wrong, "adder/core.py")) == (calc.CORE, calc.WRONG_CORE)


async def test_code_fitted_to_a_lone_failure_meets_fresh_tests(develop, server):
    lone = calc.TESTS.replace(", (303, 606), (404, 808)", "")
    fresh = lone + "\n\ndef test_r2_other_input():\n    assert double(55) == 110\n"
    report = await develop(
        engineer=[calc.code(calc.WRONG_CORE), calc.edit("a * 3", "202 if a == 101 else a * 3")],
        tester=[calc.suite(lone), calc.suite(fresh)],
        settings={"pass_threshold": 80},
    )
    assert (report.verdict, report.score) == ("fail", 80)
    assert "may have been fitted" in server.seen_by("tester")


async def test_an_outage_during_a_repair_still_delivers_the_best_attempt(develop):
    report = await develop(engineer=[calc.code(calc.WRONG_CORE), Refuse(429, "insufficient_quota")])
    assert (report.verdict, report.score) == ("error", 50)
    assert "Add credit" in report.reasons[0]
    assert "did not pass" in delivered(report, "README.md")


async def test_a_flood_of_failures_reaches_the_engineer_within_bounds(develop, server):
    many = calc.TESTS.replace("[(101, 202), (303, 606), (404, 808)]", "[(n, 2 * n) for n in range(100, 140)]")
    noisy = calc.CORE.replace("return a * 2", "print('x' * 20_000_000 * (a == 100))\n    return a * 3")
    await develop(engineer=[calc.code(noisy)], tester=[calc.suite(many)])
    findings = server.requests["engineer"][1]["messages"][-1]["content"]
    assert "300 == 200" in findings
    assert "more tests fail" in findings
    assert len(findings) < 30_000
