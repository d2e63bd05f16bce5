from textwrap import dedent

from validation.agreement import Probe, disagreements, probe
from validation.agreement.literals import Call


def package(text):
    return {"pkg/__init__.py": b"from pkg.core import *\n", "pkg/core.py": dedent(text).encode()}


def suite(text):
    return {"tests/test_it.py": f"import pytest\nfrom pkg import *\n{dedent(text)}".encode()}


def calls(found, name):
    return {trial.call: trial for trial in found.trials if trial.function == f"pkg.core:{name}"}


async def compare(box, sources, tests, *names, seconds=120):
    return await probe(box, list(map(package, sources)), suite(tests), [f"pkg.core:{name}" for name in names], seconds)


async def test_a_bug_that_parametrized_tests_miss_is_found_and_found_again(box):
    right = "def second(xs):\n    return sorted(set(xs))[-2]"
    wrong = "def second(xs):\n    print('{}')\n    xs.sort()\n    return xs[-2]"
    tests = """
        @pytest.mark.parametrize("xs, result", [([3, 1, 2], 2), (list(range(5, 9)), 7)])
        def test_r1(xs, result):
            assert second(xs) == result
    """
    found = await compare(box, [wrong, right, right], tests, "second")

    assert {trial.call for trial in found.trials if trial.tested} == {"second([3, 1, 2])", "second([5, 6, 7, 8])"}
    first = disagreements(found)[0]
    (xs,) = Call.parse(first.call).args
    assert first.function == "pkg.core:second"
    assert len(xs) == 3
    assert first.results == (str(max(xs)), str(min(xs)), str(min(xs)))
    assert found == await compare(box, [wrong, right, right], tests, "second")
    assert found == Probe.model_validate_json(found.model_dump_json())
    assert await box.read() == {}


async def test_type_hints_give_inputs_where_the_tests_give_none(box):
    head = """
        from __future__ import annotations
        from typing import Literal, Optional
        def f(d: dict[str, list[int]], at: tuple[int, bool], *, mode: Literal["x", "y"], n: Optional[int] = 1):
    """
    found = await compare(box, [f"{head}        return mode", f"{head}        return n and mode"], "", "f")

    assert disagreements(found)
    assert all(Call.parse(each.call).kwargs["n"] in (None, 0) for each in disagreements(found))


async def test_rounding_messages_and_dict_subclasses_are_no_disagreement(box):
    one = """
        from collections import Counter
        def mean(xs: list[float]):
            if not xs:
                raise ValueError("empty")
            return {"mean": [sum(xs) / len(xs)], "count": Counter(xs), "kinds": set(map(str, xs))}
    """
    other = """
        def mean(xs: list[float]):
            if not xs:
                raise ValueError("no data")
            count = {x: xs.count(x) for x in xs}
            return {"count": count, "mean": [sum(x / len(xs) for x in xs)], "kinds": {str(x) for x in xs[::-1]}}
    """
    found = await compare(box, [one, other], "def test_r1(): assert mean([0.1, 0.2, 0.7])", "mean")

    assert len(found.trials) > 50
    assert list(map(str, calls(found, "mean")["mean([])"].behaviours)) == ["raises ValueError"] * 2
    assert disagreements(found) == []


async def test_chance_state_and_objects_are_left_out(box):
    code = """
        import itertools, random
        ids = itertools.count({0})
        class Box:
            def __repr__(self): return "{0}"
        def coin(n: int): return random.SystemRandom().random() < 0.5
        def ticket(name: str): return next(ids)
        def letters(text: str): return list(set(text + "abcdefgh{0}"))
        def make(n: int): return Box()
        def nan(n: int): return float("nan")
        def take(box: Box): return {0}
        async def later(n: int): return {0}
        def plain(n: int): return n
    """
    names = ("coin", "ticket", "letters", "make", "nan", "take", "later", "Box", "absent", "plain")
    tests = "def test_r1():\n    coin(50), take(Box()), nan(float('nan'))"
    found = await compare(box, [code.format(1), code.format(2)], tests, *names)

    assert {trial.function for trial in found.trials} == {"pkg.core:plain"}


async def test_a_hang_crash_or_exit_costs_only_its_own_call(box):
    wild = """
        import os, sys
        def f(n: int):
            while n == 1: pass
            if n == 2: os._exit(0)
            if n == 3: sys.exit(2)
            return n
    """
    found = await compare(box, [wild, "def f(n: int): return n", "def f(:"], "def test_r1(): f(4)", "f")

    assert {each.call: each.results for each in disagreements(found)} == {
        "f(1)": ("no answer", "1", "unknown"),
        "f(2)": ("no answer", "2", "unknown"),
        "f(3)": ("raises SystemExit", "3", "unknown"),
    }


async def test_a_slow_import_at_first_use_is_no_hang(box):
    lazy = package("def f(n: int):\n    import pkg.heavy\n    return n")
    lazy["pkg/heavy.py"] = b"import time\nend = time.process_time() + 0.4\nwhile time.process_time() < end: pass\n"
    found = await probe(box, [package("def f(n: int): return n"), lazy], suite(""), ["pkg.core:f"], 120)

    assert found.trials
    assert disagreements(found) == []


async def test_inputs_that_the_tests_expect_to_be_refused_are_not_taken_for_valid(box):
    code = "def root(n):\n    if n < 0: raise ValueError\n    return n"
    tests = "def test_r1():\n    root(4)\n    with pytest.raises(ValueError): root(-4)"
    found = calls(await compare(box, [code, code], tests, "root"), "root")

    assert found["root(-4)"].tested
    assert found["root(-4)"].novelties
    assert not found["root(5)"].novelties


async def test_it_ends_when_time_is_up(box):
    asleep = "import time\ntime.sleep(600)"

    assert await compare(box, [asleep, asleep], "", "f", seconds=1) == Probe()
