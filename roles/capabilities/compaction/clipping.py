"""Text cut to a size in bytes, which follows its tokens better than its characters do."""

GAP = "\n[...]\n"


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def start(text: str, limit: int) -> str:
    return text.encode(errors="replace")[:limit].decode(errors="ignore")


def clip(text: str, limit: int) -> str:
    """Without its middle: the start says what a text is, and the end how it came out."""
    if size(text) <= limit:
        return text
    half = max((limit - len(GAP)) // 2, 1)
    return start(text, half) + GAP + text.encode(errors="replace")[-half:].decode(errors="ignore")
