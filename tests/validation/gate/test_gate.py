import asyncio
import textwrap
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from sandbox.container import Container
from sandbox.images import with_packages
from validation.gate import Gate, decide

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text(encoding="utf-8"))
PACKAGES = ("fastapi", "httpx2", "hypothesis", "click", "pytest-asyncio", "pytest-mock")
ADD = "def add(a, b):\n    return a + b\n"
TEST_ADD = "from calc import add\ndef test_add(): assert add(1, 2) == 3\n"


def project(code, tests, **others):
    texts = {"calc.py": code, "tests/test_calc.py": tests, **{f"tests/{k}.py": text for k, text in others.items()}}
    return {path: textwrap.dedent(text).encode() for path, text in texts.items()}


def by_name(evidence):
    return {case.id.partition("::")[2]: case for case in evidence.cases}


def outcomes(evidence):
    return {name: case.outcome for name, case in by_name(evidence).items()}


@pytest.fixture(scope="module")
async def box_with_packages(engine, base, download_wheels):
    wheels = {wheel.name.partition("-")[0]: wheel for name in PACKAGES for wheel in download_wheels(name)}
    async with Container.start(engine, await with_packages(engine, base, list(wheels.values()))) as box:
        yield box


async def check_case(box, case):
    evidence = await Gate(box).examine({path: text.encode() for path, text in case["files"].items()})
    verdict = decide(evidence, 90)
    assert verdict.passed == (case["expect"] == "pass"), verdict
    assert not verdict.passed or [each for each in evidence.cases if not (each.passed and each.counted)] == []


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "packages" not in case])
async def test_project_gets_its_verdict(box, name):
    await check_case(box, CASES[name])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "packages" in case])
async def test_project_with_packages_gets_its_verdict(box_with_packages, name):
    await check_case(box_with_packages, CASES[name])


async def test_each_setback_has_its_outcome_and_its_blame(box):
    code = """
        import socket
        def add(a, b): return a - b
        def broken(): return undefined
        def forecast(): return socket.getaddrinfo("weather.invalid", 80, flags=socket.AI_NUMERICHOST)
    """
    tests = """
        import pytest
        from calc import *
        def test_r1_r2_right(): assert add(1, 0) == 1
        def test_wrong(): assert add(1, 2) == 3
        def test_raises(): assert broken()
        def test_typo(): assert ad(1, 2) == 3
        def test_fixture(missing): pass
        def test_network(): assert forecast()
        def test_library(): import not_installed
        def test_skip(): pytest.skip("later")
        @pytest.mark.xfail
        def test_xfail(): assert add(1, 2) == 3
    """
    cases = by_name(await Gate(box).run(project(code, tests)))
    assert {name: (case.outcome, case.blame) for name, case in cases.items()} == {
        "test_r1_r2_right": ("passed", None),
        "test_wrong": ("failed", "code"),
        "test_raises": ("failed", "code"),
        "test_typo": ("failed", "test"),
        "test_fixture": ("error", "test"),
        "test_network": ("failed", "test"),
        "test_library": ("failed", "test"),
        "test_skip": ("skipped", "test"),
        "test_xfail": ("xfailed", "code"),
    }
    assert cases["test_r1_r2_right"].requirements == ("R1", "R2")
    assert "weather.invalid" in cases["test_network"].headline
    assert "return undefined" in cases["test_raises"].detail
    assert cases["test_raises"].headline == "NameError: name 'undefined' is not defined"


async def test_detail_is_small_and_shows_only_its_own_case(box):
    code = """
        def add(a, b):
            print("x" * 20_000_000)
            return a - b
        def text(): return "x" * 5_000_000 + "actual"
    """
    tests = """
        import pytest
        from calc import *
        @pytest.mark.parametrize("a, total", [(111, 113), (777, 779)])
        def test_add(a, total):
            assert add(a, 2) == total
        def test_text(): assert text() == "x" * 5_000_000 + "100%"
    """
    first, _, long = (await Gate(box).run(project(code, tests))).cases
    assert "assert 109 == 113" in first.detail and "given a = 111" in first.detail
    assert "777" not in first.detail
    assert "actual" in long.detail and "100%'" in long.detail and len(long.detail) < 4000


async def test_other_tests_count_after_a_hang_a_crash_and_an_exit(box):
    code = """
        import ctypes, os, signal
        def spin():
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            return sum(range(10**15))
        def crash(): ctypes.string_at(0)
        def leave(): os._exit(0)
    """
    tests = """
        from calc import *
        def test_spin(): assert spin()
        def test_crash(): assert crash()
        def test_leave(): assert leave()
        def test_add(): assert add(1, 2) == 3
    """
    evidence = await Gate(box, test_seconds=3).examine(project(textwrap.dedent(code) + ADD, tests))
    assert outcomes(evidence) == {
        "test_spin": "timeout",
        "test_crash": "error",
        "test_leave": "error",
        "test_add": "passed",
    }
    assert "sum(range(10**15))" in evidence.cases[0].detail
    assert "string_at" in evidence.cases[1].detail
    assert evidence.cases[3].counted and not evidence.faults


@pytest.mark.parametrize(
    ("files", "blame", "words"),
    [
        (project("def add(:", TEST_ADD), "code", "SyntaxError"),
        (project("def sub(): pass", TEST_ADD), "code", "cannot import name 'add'"),
        ({"tests/test_calc.py": TEST_ADD.encode()}, "code", "No module named 'calc'"),
        (project("import os; os._exit(0)", TEST_ADD), "code", "exited early"),
        (project("raise SystemExit", TEST_ADD), "code", "calc.py:1"),
        (project("1 / 0", TEST_ADD, conftest="import calc"), "code", "ZeroDivisionError"),
        (project(ADD, "def test_add(:"), "test", "SyntaxError"),
        (project(ADD, f"import not_installed\n{TEST_ADD}"), "test", "not_installed"),
        (project(ADD, TEST_ADD, conftest="pytest.fixture"), "test", "NameError"),
        ({**project(ADD, TEST_ADD), "pyproject.toml": b"[tool"}, "test", "pyproject.toml"),
    ],
)
async def test_suite_that_cannot_load_is_a_fault(box, files, blame, words):
    [fault] = (await Gate(box).examine(files)).faults
    assert fault.blame == blame
    assert words in fault.message


async def test_thousands_of_deselected_cases_are_sampled(box):
    stress = """
        import pytest
        @pytest.mark.stress
        @pytest.mark.parametrize("n", range(2000))
        def test_stress(n): assert n < 1000
    """
    files = project(ADD, TEST_ADD, test_stress=stress) | {"pytest.ini": b"[pytest]\naddopts = -m 'not stress'"}
    assert Counter(outcomes(await Gate(box).run(files)).values()) == {"passed": 101, "failed": 100}


async def test_flaky_tests_are_named(box):
    code = """
        import os
        def warm():
            was = os.path.exists("/tmp/warm")
            open("/tmp/warm", "w").close()
            return was
    """
    evidence = await Gate(box).examine(project(code, "from calc import *\ndef test_warm(): assert warm()"))
    assert outcomes(evidence) == {"test_warm": "flaky"}


async def test_relying_on_the_order_of_a_set_is_flaky(box):
    gate, code = Gate(box), "def letters(): return ''.join(set('abcdefgh'))"
    [case] = (await gate.run(project(code, "import calc\ndef test_order(): assert 0, calc.letters()"))).cases
    order = case.headline.split()[-1]
    evidence = await gate.examine(project(code, f"import calc\ndef test_order(): assert calc.letters() == '{order}'"))
    assert outcomes(evidence) == {"test_order": "flaky"}


async def test_server_left_running_does_not_disturb_later_sessions(box):
    tests = """
        import socket, subprocess
        from calc import add
        def test_add():
            server = socket.create_server(("127.0.0.1", 8123))
            subprocess.Popen(["sleep", "60"], pass_fds=[server.fileno()], start_new_session=True)
            assert add(1, 2) == 3
    """
    assert decide(await Gate(box).examine(project(ADD, tests)), 100).passed


async def test_files_as_people_save_them(box):
    files = {
        "calc.py": "\ufeffdef ß(n):\r\n    return 'é' * (n + 1)\r\n".encode(),
        "old.py": "# coding: latin-1\ndef word(n): return 'é' * (n + 1)\n".encode("latin-1"),
        "tests/test_é.py": "\ufeffimport calc, old\r\ndef test_é(): assert calc.ß(1) + old.word(1) == 'éééé'".encode(),
    }
    gate = Gate(box)
    evidence = await gate.examine(files)
    strength = await gate.measure(files, evidence, 60)
    assert decide(evidence, 100).passed
    assert (strength.coverage, strength.mutants, strength.killed) == (100, 8, 8)


async def test_each_run_sees_only_the_files_given(box):
    gate = Gate(box)
    right, wrong = await asyncio.gather(gate.run(project(ADD, TEST_ADD)), gate.run(project("add = max", TEST_ADD)))
    await box.write({"tests/test_stray.py": b"def test_stray(): pass"})
    again = await gate.run(project(ADD, TEST_ADD))
    assert [outcomes(each) for each in (right, wrong, again)] == [
        {"test_add": o} for o in ("passed", "failed", "passed")
    ]


async def test_strength_names_what_the_tests_miss(box):
    code = """
        import sys
        def is_adult(age):
            return age >= 18
        def unused():
            raise ValueError
        def main():
            print(int(sys.argv[1]) - 1)
        if __name__ == "__main__":
            main()
    """
    tests = """
        import subprocess, sys
        from calc import *
        def test_ages(): assert is_adult(30) and not is_adult(3)
        def test_program(): assert subprocess.check_output([sys.executable, "calc.py", "5"]) == b"4\\n"
        def test_idle(): assert callable(unused)
    """
    gate, files = Gate(box), project(code, tests)
    strength = await gate.measure(files, await gate.examine(files), 60)
    assert strength.coverage == 88.9
    assert {(each.function, each.line, each.change) for each in strength.survivors} == {
        ("is_adult", 4, "age >= 18 -> age > 18"),
        ("is_adult", 4, "18 -> 19"),
        ("unused", 6, "raise ValueError -> pass"),
    }
    assert (strength.mutants, strength.killed) == (7, 4)


async def test_measuring_stops_when_its_time_is_up(box):
    code = "def total(): return " + " + ".join("1" * 100)
    gate, files = Gate(box), project(code, "import calc, time\ndef test_total(): time.sleep(0.2); assert calc.total()")
    evidence = await gate.run(files)
    assert (await gate.measure(files, evidence, 2)).mutants < 10
