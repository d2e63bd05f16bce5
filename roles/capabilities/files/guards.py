"""Catches the ways in which models spoil a file that they write whole."""

import re

from roles.capabilities.files.text import is_utf8
from roles.core.tool import ToolError
from roles.models.prose import fenced_files
from roles.source import syntax_error

_ELISION = re.compile(
    r"^\s*(#|//|<!--).*(\.\.\.|…|\b(rest of|remaining|as before|unchanged|existing|omitted|same as|previous)\b).*$",
    re.I | re.M,
)
_CODE = re.compile(r"\"\"\"|'''|^(import|from|def|class) ", re.M)  # so the fence is the file's own, as in a docstring


def unwrapped(path: str, content: str) -> str:
    """Python that came inside a sentence and a fence, without them."""
    preamble, fence, _ = content.partition("```")
    if not fence or _CODE.search(preamble) or not syntax_error(path, content.encode()):
        return content
    blocks = fenced_files(content, (path, path))
    if len(blocks) != 1:
        raise ToolError(f"{path} is not valid Python. Send only the file's content, with no prose or fences.")
    return blocks[0][1]


def check_rewrite(path: str, old: str, new: str) -> None:
    """Refuse a rewrite of what the model cannot have read, or with a comment in place of the part left out."""
    if not is_utf8(old):
        raise ToolError(f"{path} is unchanged: it is not UTF-8, and a rewrite would spoil it. Edit parts of it.")
    excuses = [match[0].strip() for match in _ELISION.finditer(new) if match[0].strip() not in old]
    if excuses and len(new) < 0.7 * len(old):
        raise ToolError(
            f"{path} is unchanged: `{excuses[0]}` would replace the code that it stands for. "
            "Send the whole file, or edit the part that changes."
        )
