import pytest

from pipeline.user_examples import doctests, in_description
from roles.spec import Use


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ('def f(x):\n    """Doc.\n    >>> f([1])\n    [1,\n     2]\n    """', [("f([1])", "[1,\n2]")]),
        (">>> f(1)\n'a'\nIt should also be fast.", [("f(1)", "'a'")]),
        (">>> f(-1)\nTraceback (most recent call last):\n  ...\nValueError: no", [("f(-1)", "ValueError: no")]),
        (">>> s = S()\n>>> s.push(1)\n>>> s.pop()\n1", [("s = S()\ns.push(1)\ns.pop()", "1")]),
        (">>> add('a')\n>>> count()\n1", [("add('a')\ncount()", "1")]),
        (">>> f(1)\nsomething like two\n>>> f(1) => 2\n>>> f(2)", []),
    ],
)
def test_doctests_are_found_as_people_write_them(description, expected):
    assert [(example.input, example.output) for example in doctests(description)] == expected


@pytest.mark.parametrize(("output", "is_users"), [("1/2", True), ("0.5", False), ("12", False)])
def test_an_example_is_the_users_if_they_wrote_both_sides(output, is_users):
    assert in_description(Use(input="'1/3 + 1/6'", output=output), "So 1/3 + 1/6 is 1/2, not 120.") is is_users
