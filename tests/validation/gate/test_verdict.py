from xml.etree.ElementTree import fromstring

import pytest

from validation.gate import CaseResult, Evidence, Fault, decide, junit, requirements_of


def case(outcome="passed", function="test_x", **fields):
    fields |= {"outcome": outcome, "function": function, "requirements": requirements_of(function)}
    return CaseResult(id=f"t.py::{function}", path="t.py", **fields)


def evidence(*cases, faults=()):
    return Evidence(cases=cases, faults=faults)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("test_r3_sums", ("R3",)),
        ("test_R3_r15_sums", ("R3", "R15")),
        ("TestR3Sums::test_r05", ("R3", "R5")),
        ("test_r2d2", ()),
        ("test_rounds_r1", ()),
    ],
)
def test_requirements_come_from_the_name(function, expected):
    assert requirements_of(function) == expected


@pytest.mark.parametrize("outcome", ["failed", "error", "skipped", "xfailed", "timeout", "unreached", "flaky"])
def test_all_but_a_pass_counts_against(outcome):
    verdict = decide(evidence(case(), *[case(outcome)] * 9), 90)
    assert (verdict.passed, verdict.score) == (False, 10)
    assert f"9 {outcome}" in verdict.reasons[0]


def test_threshold_is_met_exactly_and_never_by_rounding():
    assert decide(evidence(*[case()] * 9, case("failed")), 90).passed
    verdict = decide(evidence(case(), case(), case("failed")), 66.67)
    assert (verdict.passed, verdict.score) == (False, 66.66)


@pytest.mark.parametrize("cases", [(), (case(counted=False),), (case("failed"),)])
def test_no_threshold_passes_a_project_without_proof(cases):
    assert not decide(evidence(*cases), 0).passed


def test_idle_tests_do_not_pad_the_score():
    assert decide(evidence(*[case(counted=False)] * 9, case(), case("failed")), 90).score == 50


def test_each_requirement_needs_a_passing_test_that_counts():
    cases = evidence(case(function="test_r1"), case(function="test_r2", counted=False))
    assert decide(cases, 90, ["R1", "R2"]).reasons == ("R2 has no passing test that counts.",)


def test_mandatory_tests_faults_and_objections_each_prevent_a_pass():
    cases = (*[case()] * 19, case("failed", "test_mine"))
    assert decide(evidence(*cases), 90).passed
    assert not decide(evidence(*cases), 90, mandatory=lambda each: each.function == "test_mine").passed
    assert decide(evidence(*cases), 90, objections=["No."]).reasons == ("No.",)
    voided = decide(evidence(*cases, faults=[Fault(blame="test", path="t.py", message="Broken.\nMore.")]), 90)
    assert (voided.score, voided.reasons) == (0, ("t.py: Broken.",))


def test_junit_is_well_formed_whatever_a_test_prints():
    cases = case(), case(counted=False), case("skipped", detail="<\x00\x1b>"), case("error")
    suite = fromstring(junit(evidence(*cases, faults=[Fault(blame="code", path="", message="x")])))[0]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "1", "2", "1"]
    assert suite.find("testcase/failure").text == "<\ufffd\ufffd>"
