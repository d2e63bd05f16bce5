"""Takes a command line apart, so that rules can judge each thing that it would do.

A part is a program with its arguments, an assignment, or `> path` for a redirection into a file. Wherever the parser
may read a line otherwise than a shell would, the line is not judged at all.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from roles.capabilities.shell.programs import Opaque, Word, launched
from roles.core.tool import Alias

# `sh` may be bash or dash, which read these differently.
_AMBIGUOUS = {"((", "[[", "$[", "ansi_c_string", "translated_string"}
_SELF_CONTAINED = {"expansion", "arithmetic_expansion", "heredoc_body", "string_content", "word", "regex"}
_LITERAL = {"command_name", "concatenation", "number", "raw_string", "string", "string_content", "word", '"'}
_ONE_LINE = {"command", "declaration_command", "file_redirect", "redirected_statement", "unset_command"}
_HARMLESS_TARGETS = {"/dev/null", "/dev/stdout", "/dev/stderr"}


def parts(command: str) -> list[str] | None:
    """None if there is no telling what the line would run."""
    try:
        return list(dict.fromkeys(_script(command)))
    except (Opaque, RecursionError):
        return None


def _script(command: str) -> Iterator[str]:
    source = command.encode()
    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
    margins = source[: root.start_byte] + source[root.end_byte :]
    if root.has_error or margins.strip() or re.search(r"[\x00-\x08\x0b-\x1f]", command):
        raise Opaque
    return _walk(root, source)


def _walk(node: Node, source: bytes) -> Iterator[str]:
    _check(node, source)
    match node.type:
        case "command":
            name = node.child_by_field_name("name")
            words = [name, *node.children_by_field_name("argument")] if name else []
            yield from _program([*map(_word, words)])
        case "file_redirect":
            yield from _redirection(node)
        case "variable_assignment" | "declaration_command" | "unset_command" | "test_command":
            yield _text(node)
    for child in node.children:
        yield from _walk(child, source)


def _program(words: Sequence[Word]) -> Iterator[str]:
    if not words:
        return
    program, *arguments = words
    if not program.is_literal:
        raise Opaque
    name = posixpath.basename(program.text)
    yield " ".join(map(str, words))
    if name != program.text:  # `/bin/rm` is denied as `rm` is, but `./ls` is not allowed as `ls` is
        yield Alias(" ".join((name, *map(str, arguments))))
    for inner in launched(name, arguments):
        yield from _script(inner) if isinstance(inner, str) else _program(inner)


def _redirection(node: Node) -> Iterator[str]:
    operator = next(child.type for child in node.children if not child.is_named)
    targets = [*map(_word, node.children_by_field_name("destination"))]
    if len(targets) > (0 if operator.endswith("-") else 1):  # in `rm > a -r`, the parser takes `-r` for a target
        raise Opaque
    for target in targets if ">" in operator else ():
        if not target.is_literal:
            raise Opaque
        if target.text not in _HARMLESS_TARGETS and not (operator == ">&" and target.text.isdigit()):
            yield f"> {posixpath.normpath(target.text)}"


def _word(node: Node) -> Word:
    text = _text(node)
    if not _is_literal(node):
        return Word(text, is_literal=False)
    try:
        (value,) = shlex.split(text)
    except ValueError:
        raise Opaque from None
    return Word(value)


def _is_literal(node: Node) -> bool:
    is_pattern = node.type == "word" and re.search(r"[*?\[{~$]", _text(node))
    # Inside double quotes, a shell drops more backslashes than shlex does.
    is_escaped = node.type == "string" and re.search(r"\\[$`\n]", _text(node))
    return node.type in _LITERAL and not is_pattern and not is_escaped and all(map(_is_literal, node.children))


def _check(node: Node, source: bytes) -> None:
    """Raise Opaque at the places where the parser is known to overlook a command."""
    text, kind = _text(node), node.type
    if kind == "heredoc_body" and node.parent and _is_quoted_heredoc(node.parent):
        return
    if (
        kind in _AMBIGUOUS
        or (kind in _SELF_CONTAINED and re.search(r"`|\$\(|\\\n", text.removeprefix("$((")))
        or (kind in ("word", "simple_expansion") and "\n" in text)
        or (kind == "simple_expansion" and re.search(r"\s", text.strip()))
        or (kind == "command_substitution" and text.startswith("`") and re.search(r"[`\\]", text[1:-1]))
        or (kind == "command" and any(a.end_byte == b.start_byte and _is_word(b) for a, b in pairwise(node.children)))
        or (kind == "test_command" and re.search(r"[|&<>;(\n]", text))
        or (kind == "comment" and source[: node.start_byte][-1:] not in b" \t\n;")
        or (kind == "heredoc_start" and not re.fullmatch(r"""(['"]?)\w+\1""", text))
        or (kind == "heredoc_end" and not _is_whole_line(node, source))
    ):
        raise Opaque
    if kind not in ("string", "heredoc_body"):
        spacing = rb"([ \t](\\\n)?)*" if kind in _ONE_LINE else rb"([ \t](\\\n)?|\n)*"
        edges = [node.start_byte, *(at for child in node.children for at in child.byte_range), node.end_byte]
        gaps = [source[start:end] for start, end in pairwise(edges)][::2] if node.children else []
        if not all(re.fullmatch(spacing, gap) for gap in gaps):
            raise Opaque


def _is_word(node: Node) -> bool:
    return not node.type.endswith("_redirect")


def _is_quoted_heredoc(redirect: Node) -> bool:
    return any(child.type == "heredoc_start" and _text(child)[:1] in "'\"" for child in redirect.children)


def _is_whole_line(node: Node, source: bytes) -> bool:
    return source[: node.start_byte].endswith(b"\n") and source[node.end_byte :][:1] in b"\n"


def _text(node: Node) -> str:
    return (node.text or b"").decode()
