from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.channels.telegram.pieces import pieces


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("ab \né😀"), st.integers(2, 12))
def test_pieces_fit_and_lose_nothing_but_blanks(text, limit):
    cut = list(pieces(text, limit))
    assert all(piece.strip() and len(piece.encode("utf-16-le")) <= 2 * limit for piece in cut)
    assert "".join("".join(cut).split()) == "".join(text.split())


def test_an_emoji_counts_twice():
    assert [len(piece) for piece in pieces("a" + "😀" * 2048)] == [2048, 1]
    assert len(list(pieces("é" * 4096))) == 1


def test_a_paragraph_is_a_better_place_to_cut_than_a_word():
    assert list(pieces("one two three\n\nfour five six", 22)) == ["one two three\n\n", "four five six"]


def test_a_lone_surrogate_is_replaced():
    assert list(pieces("a\ud83db")) == ["a?b"]
