import pytest

from roles.suite import Place, excerpt, forbidden_changes

PATH = "tests/test_a.py"
SUITE = """import pytest

CASES = [(1, 2), (77, 78)]

def near(a, b):
    return abs(a - b) < 0.01

@pytest.fixture
def fake():
    return 5

@pytest.mark.parametrize(("a", "b"), CASES)
def test_r1_next(a, b):
    assert near(following(a), b)

class TestR2:
    def test_uses_fake(self, fake):
        assert following(fake) == 7
"""
RELEASED = {Place(PATH, "TestR2::test_uses_fake")}


def complaints(new):
    return list(forbidden_changes({PATH: SUITE.encode()}, {PATH: new.encode()}, RELEASED))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("== 7", "== 6"),
        ("return 5", "return 6"),
        ("import pytest", "import os, pytest  # tidy"),
        ("class", "def test_r3():\n    assert 1\nclass"),
    ],
)
def test_a_released_test_and_its_fixtures_may_change_and_tests_may_be_added(old, new):
    assert complaints(SUITE.replace(old, new)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("assert near(following(a), b)", "assert following(a)"),
        (", (77, 78)", ""),
        ("0.01", "99"),
        ("def near", "CASES = CASES[:1]\ndef near"),
        ("def near", "CASES.pop()\ndef near"),
        ("class", "@pytest.fixture(autouse=True)\ndef ease():\n    pass\nclass"),
        ("test_r1_next", "check_next"),
        ("class", "def test_r1_next():\n    assert 1\nclass"),
    ],
)
def test_no_other_test_can_be_weakened(old, new):
    assert len(complaints(SUITE.replace(old, new))) == 1


def test_an_excerpt_for_the_engineer_has_helpers_but_no_cases():
    files, places = {PATH: SUITE.encode()}, {Place(PATH, "test_r1_next")}
    shown = excerpt(files, places, with_data=False)
    assert ("def near" in shown, "77" in shown, "fake" in shown) == (True, False, False)
    assert "77" in excerpt(files, places, with_data=True)
