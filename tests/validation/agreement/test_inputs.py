from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from validation.agreement.literals import Call, alike, parse, source
from validation.agreement.variation import traits, vary

keys = st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.binary(max_size=3)
literals = st.recursive(
    keys | st.floats(allow_nan=False, allow_infinity=False) | st.sets(keys, max_size=3),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=8,
)
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@quick
@given(literals)
def test_a_literal_is_read_back_as_written(value):
    assert parse(source(value)) == value
    assert alike(value, value)


@quick
@given(st.lists(st.tuples(literals, literals), min_size=1, max_size=3))
def test_a_varied_call_is_a_literal_call_and_leaves_its_seeds_alone(rows):
    seeds = [Call("f", (first,), {"key": second}) for first, second in rows]
    before, random = list(map(str, seeds)), Random(0)
    for _ in range(20):
        call = vary(seeds, random)
        assert Call.parse(str(call)) == call
    assert list(map(str, seeds)) == before


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ([{"a": (0.1 + 0.2,)}], [{"a": (0.3,)}], True),
        (0, 1e-15, True),
        (1.0, 1.001, False),
        (10**20, 10**20 + 1, False),
        (10**400, 1.0, False),
        ([1], (1,), False),
        ([1], [1, 1], False),
        (None, False, False),
    ],
)
def test_values_are_alike_as_a_test_would_find_them(one, other, same):
    assert alike(one, other) is same


@pytest.mark.parametrize(
    "text", ["f(x)", "os.system('x')", "f(*[1])", "f(**{})", "f(1e999)", "f(...)", "f(1); g()", "\0"]
)
def test_only_a_name_applied_to_literals_is_a_call(text):
    with pytest.raises(ValueError, match="it is not"):
        Call.parse(text)


def test_numbers_in_text_move_without_breaking_its_format():
    seeds, random = [Call("f", ("02-28-2021",), {})], Random(0)
    familiar = {call.args[0] for call in (vary(seeds, random) for _ in range(300)) if traits(call) <= traits(seeds[0])}

    assert {"02-29-2021", "03-28-2021"} <= familiar
    assert {text.count("-") for text in familiar} == {2}
