"""Scripts that run inside containers, on Python 3.9 or later. The host ships their text and never imports them."""

from importlib.resources import files


def source(name: str) -> bytes:
    """The text of a guest file, named with or without `.py`."""
    return files(__name__).joinpath(name if "." in name else f"{name}.py").read_bytes()
