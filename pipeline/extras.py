"""Libraries that are installed only on request."""

from importlib.util import find_spec

from pipeline.errors import BadInput


def require(extra: str, module: str) -> None:
    if not find_spec(module):
        raise BadInput(f"This needs an extra: pip install 'trivet[{extra}]' (in a checkout: pip install '.[{extra}]').")
