"""The user's own examples, taken from the description without a model, so that none can drop or bend them."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from roles.spec import Use

_EXAMPLE = re.compile(r"^[ \t]*>>> ?(.+(?:\n[ \t]*\.\.\. .*)*)((?:\n(?![ \t]*(?:>>>|```|\"\"\"|'''|$)).*)*)", re.M)
_EXCEPTION = re.compile(r"\w+(Error|Exception)\b(: .*)?")


def doctests(description: str) -> list[Use]:
    """Each `>>>` example whose result is a literal or an exception. Others are left to the architect."""
    return list(_doctests(description))


def transcripts(content: bytes) -> Counter[str]:
    """Each `>>>` example in a file, with its result, on one line."""
    text = content.decode(errors="replace").replace("\r\n", "\n")
    return Counter(" ".join(match[0].split()) for match in _EXAMPLE.finditer(text))


def in_description(example: Use, description: str) -> bool:
    """Whether the user wrote this example: its input, closely followed by its output."""
    if example in doctests(description):
        return True
    asked, answer = _plain(example.input.rpartition("\n")[2] or example.stdin), _plain(example.output)
    pattern = rf"{re.escape(asked)}.{{0,120}}?(?<![\w.]){re.escape(answer)}(?!\w|\.\d)"
    return len(asked) > 2 and bool(answer and re.search(pattern, _plain(description)))  # shorter ones occur by chance


def _plain(text: str) -> str:
    return " ".join(re.sub("[`'\"]", "", text).split())


def _doctests(description: str) -> Iterator[Use]:
    session: list[str] = []  # what has run since the first statement, which later examples may depend on
    for match in _EXAMPLE.finditer(description):
        source = re.sub(r"\n[ \t]*\.\.\. ", "\n", match[1]).strip()
        try:
            is_expression = isinstance(ast.parse(source).body[-1], ast.Expr)
        except (SyntaxError, ValueError, IndexError):
            continue
        output = _result([line.strip() for line in match[2].strip().splitlines()])
        if is_expression and output and not source.startswith("print("):
            yield Use(input="\n".join((*session, source)), output=output)
        if (session or not is_expression or not match[2].strip()) and not _EXCEPTION.fullmatch(output):
            session.append(source)


def _result(lines: list[str]) -> str:
    """Prose may follow a result with no blank line between."""
    if lines and lines[0].startswith("Traceback"):
        return next((line for line in lines if _EXCEPTION.fullmatch(line)), "")
    for end in range(1, len(lines) + 1):
        try:
            ast.literal_eval(text := "\n".join(lines[:end]))
        except (SyntaxError, ValueError, TypeError):
            continue
        return text
    return ""
