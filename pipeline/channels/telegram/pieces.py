"""Text cut to the size of a message."""

from collections.abc import Iterator

LIMIT = 4096  # UTF-16 code units, of which an emoji takes two


def pieces(text: str, limit: int = LIMIT) -> Iterator[str]:
    """Cut after a paragraph, a line or a word if one ends in the second half. Telegram refuses a blank piece."""
    start = 0
    while start < len(text):
        # A character that the limit cuts in two is left for the next piece.
        piece = text[start : start + limit].encode("utf-16-le", "replace")[: 2 * limit].decode("utf-16-le", "ignore")
        if start + len(piece) < len(text):
            ends = (piece.rfind(gap, len(piece) // 2) + len(gap) for gap in ("\n\n", "\n", " "))
            piece = piece[: next((end for end in ends if end > max(len(piece) // 2, 1)), None)]
        start += len(piece)
        if piece.strip():
            yield piece
