"""What the tests from before a change demand of the code after it."""

from pipeline.revision.baseline import Baseline
from roles.suite import Place, forbidden_changes, in_suite
from validation.gate import CaseResult, Evidence, Fault

PROJECT = {"a.py": b"", "tests/test_a.py": b"open('golden.txt')\n", "data/golden.txt": b"1", "notes.txt": b""}


def evidence(faults=(), **outcomes):
    """`f_1="passed"` is the case `test_f[1]`."""
    cases = (
        CaseResult(id=name, path="tests/test_a.py", function=f"test_{name[0]}", outcome=outcome)
        for name, outcome in outcomes.items()
    )
    return Evidence(cases=tuple(cases), faults=faults)


def test_cases_may_change_their_ids_but_not_their_number():
    baseline = Baseline(PROJECT, evidence(f_1="passed", f_2="passed"))
    assert not list(baseline.losses({}, evidence(f_1="passed", f_9="passed"), ()))
    assert list(baseline.losses({}, evidence(f_1="passed"), ())) == [
        "Tests that passed before are gone: tests/test_a.py::test_f"
    ]
    assert not list(baseline.losses({}, evidence(), {Place("tests/test_a.py", "test_f")}))


def test_what_failed_before_is_left_out_unless_the_change_is_about_it():
    baseline = Baseline(PROJECT, evidence(f_1="passed", f_2="failed", g_1="failed", h_1="failed"))
    after = evidence(f_1="failed", f_2="failed", g_9="failed", h_1="failed", n_1="failed")
    sifted = baseline.sifted(after, {}, {Place("tests/test_a.py", "test_h")})
    assert [case.id for case in sifted.cases] == ["f_1", "h_1", "n_1"]


def test_an_old_fault_is_kept_if_it_stops_every_test():
    broken = evidence((Fault(blame="test", path="conftest.py", message="KeyError: 'URL'"),))
    assert [fault.message for fault in Baseline(PROJECT, broken).sifted(broken, {}, ()).faults] == ["KeyError: 'URL'"]


def test_expectations_in_data_files_are_guarded_or_reported():
    assert all(map(in_suite, ("testdata/a.txt", "a/__snapshots__/b.ambr", "tests.py")))
    changed = PROJECT | {"data/golden.txt": b"2", "notes.txt": b"more"}
    assert Baseline(PROJECT, evidence()).named_by_tests(changed) == ["data/golden.txt"]


def test_an_old_test_cannot_be_weakened_through_its_file_name_or_its_imports():
    old = b"from a import count\n\n\ndef test_count():\n    assert count() == 2\n"
    for new in (old.replace(b"2", b"3"), old.replace(b"import count", b"import other as count")):
        assert len(list(forbidden_changes({"tests.py": old}, {"tests.py": new}, ()))) == 1
    assert not list(forbidden_changes({"tests.py": old}, {"tests.py": old.replace(b"import ", b"import more, ")}, ()))
