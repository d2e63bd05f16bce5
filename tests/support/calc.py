"""A model-written spec, code and tests for a tiny project, as scripted replies. They exercise the wiring only."""

from tests.support.llm import calls, writes

DESCRIPTION = "A command that adds two whole numbers, or doubles one. `2 3` prints 5."

SPEC = {
    "package": "adder",
    "kind": "cli",
    "summary": "Adds and doubles whole numbers.",
    "behaviours": ["add returns the sum.", "double returns twice the number."],
    "modules": [
        {"path": "adder/core.py", "interface": ["def add(a: int, b: int) -> int", "def double(a: int) -> int"]}
    ],
    "third_party_packages": [],
    "examples": [{"input": "2 3", "output": "5"}],
}

CORE = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return a * 2\n"
WRONG_CORE = CORE.replace("a * 2", "a * 3")
MAIN = """import sys

from adder.core import add, double


def main():
    numbers = [int(text) for text in sys.argv[1:]]
    print(add(*numbers) if len(numbers) == 2 else double(*numbers))


if __name__ == "__main__":
    main()
"""

TESTS = """import pytest

from adder.core import add, double


@pytest.mark.parametrize(("a", "b", "total"), [(1, 2, 3), (10, -4, 6), (7, 7, 14)])
def test_r1_add(a, b, total):
    assert add(a, b) == total


@pytest.mark.parametrize(("a", "twice"), [(101, 202), (303, 606), (404, 808)])
def test_r2_double(a, twice):
    assert double(a) == twice
"""


def spec(**changes):
    return calls(("finish", SPEC | changes))


def code(core=CORE, main=MAIN):
    return writes({"adder/core.py": core, "adder/__main__.py": main})


def suite(text=TESTS):
    return writes({"tests/test_adder.py": text})


def edit(old, new, path="adder/core.py"):
    return calls(("edit_file", {"path": path, "edits": [{"old": old, "new": new}]}), ("finish", {}))


def ruling(is_wrong, **rest):
    return calls(("finish", {"reason": "Worked out from the description.", "is_wrong": is_wrong, **rest}))
