from validation.agreement import Probe, disagreements, pick, suspects
from validation.agreement.behaviour import Behaviour, Trial
from validation.gate import CaseResult, Evidence, Fault

OUTCOMES = {".": "passed", "F": "failed", "T": "timeout", "u": "unreached"}
KINDS = {"!": "raised", "?": "unknown"}
BROKEN = Evidence(faults=(Fault(blame="code", path="pkg/__init__.py", message="SyntaxError"),))


def ran(marks):
    cases = (
        CaseResult(id=f"t{number}", path="t.py", function=f"t{number}", outcome=OUTCOMES[mark])
        for number, mark in enumerate(marks)
    )
    return Evidence(cases=tuple(cases))


def trial(call, results, *novelties):
    behaviours = tuple(Behaviour(kind=KINDS.get(each, "returned"), text=each) for each in results)
    return Trial(function="pkg:f", call=call, tested=False, novelties=novelties, behaviours=behaviours)


def order(evidence, *trials):
    return [each.candidate for each in pick(evidence, Probe(trials=trials) if trials else None)]


def chosen(limit, *trials):
    return [each.call for each in disagreements(Probe(trials=trials), limit)]


def test_tests_passed_come_first():
    assert order([BROKEN, ran(".F"), ran(".F"), ran("..")], trial("f(1)", "?112")) == [3, 1, 2, 0]


def test_agreement_breaks_a_tie():
    assert order([ran("..")] * 3) == [0, 1, 2]
    assert order([ran("..")] * 3, trial("f(1)", "122")) == [1, 2, 0]


def test_agreement_on_doubtful_inputs_counts_only_where_there_are_no_others():
    doubtful = [trial("f(-1)", "112", "negative"), trial("f(9)", "!!2")]

    assert order([ran(".")] * 3, trial("f(1)", "122"), *doubtful)[0] == 1
    assert order([ran(".")] * 3, trial("f(-1)", "122", "negative"))[0] == 1


def test_allies_have_agreed_and_never_differed():
    best = pick([ran(".")] * 4, Probe(trials=(trial("f(1)", "111?"), trial("f(2)", "112?"))))[0]

    assert (best.candidate, best.support, best.allies) == (0, 1.5, (1,))


def test_suspects_are_failed_by_all_who_ran():
    assert [case.id for case in suspects([BROKEN, ran("FFF."), ran("T.u.")])] == ["t0"]
    assert suspects([BROKEN, ran("FF")]) == []


def test_each_split_is_shown_before_any_is_shown_twice():
    common = [trial(f"f({number})", "112") for number in range(20)]

    assert chosen(3, *common, trial("f(-1000)", "122", "negative")) == ["f(0)", "f(-1000)", "f(1)"]


def test_a_likely_input_beats_a_smaller_doubtful_one():
    assert chosen(1, trial("f(0)", "12", "zero"), trial("f(1000)", "12"), trial("f(100)", "12")) == ["f(100)"]


def test_a_rare_difference_beats_a_common_one():
    common = [trial(f"f({number})", "112") for number in range(5)]

    assert chosen(1, *common, trial("f(1000)", "122")) == ["f(1000)"]


def test_an_unknown_result_is_no_disagreement():
    assert chosen(8, trial("f(1)", "1?1")) == []
