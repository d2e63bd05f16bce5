"""The programs that start other programs, and how to tell which."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from posixpath import basename

_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "zsh"}
# What each wrapper takes for itself, before the program. A line with any other option is not judged.
_WRAPPERS = {
    "builtin": "",
    "busybox": "",
    "command": r"(-p )?",
    "env": r"(-i |-u \w+ )*(-- )?(\w+=\S* )*",
    "exec": "",
    "nice": r"(-n ?-?\d+ |-\d+ )?",
    "nohup": "",
    "setsid": r"(-[fw] )*",
    "stdbuf": r"(-[ioe] ?\w+ )*",
    "sudo": "",
    "time": r"(-p )?",
    "timeout": r"(-[sk] ?[\w.]+ )*[\d.]+[smhd]? ",
    "xargs": r"(-[0rt] |-[nPL] ?\d+ |-I ?\{\} )*",
}
_UNJUDGED = re.compile(
    r"eval|source|\.|alias|trap|hash|enable|mapfile|readarray|coproc|!|[{}]|if|then|else|elif|while|until|for|case|do"
    r"|chroot|chrt|doas|flock|ionice|nsenter|parallel|prlimit|runuser|script|setpriv|strace|su|taskset|unshare|watch"
)
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}


class Opaque(Exception):
    """There is no telling what a command would run."""


@dataclass(frozen=True)
class Word:
    text: str  # without its quotes if it is literal, and otherwise as written
    is_literal: bool = True

    def __str__(self) -> str:
        return shlex.quote(self.text) if self.is_literal and re.search(r"""^$|[\s'"$`]""", self.text) else self.text


def launched(name: str, arguments: Sequence[Word]) -> Iterator[Sequence[Word] | str]:
    """What the program `name` would start: other programs as their words, and scripts as text."""
    if _UNJUDGED.fullmatch(name):
        raise Opaque
    if name in _SHELLS:
        yield from _script(arguments)
    elif name == "find":
        for place in (place for place, word in enumerate(arguments) if word.text in _FIND_ACTIONS):
            yield _fed(list(takewhile(lambda word: word.text != ";", arguments[place + 1 :])))
    elif name in _WRAPPERS and not (name == "command" and arguments and arguments[0].text in ("-v", "-V")):
        inner = _wrapped(name, arguments)
        yield _fed(inner) if name == "xargs" else inner


def _script(arguments: Sequence[Word]) -> Iterator[str]:
    """A script in a file is a program like any other. One that comes on standard input cannot be seen."""
    options = list(takewhile(lambda word: re.fullmatch(r"-[ceuxl]+", word.text), arguments))
    first = next(iter(arguments[len(options) :]), None)
    if not first or not first.is_literal or re.match(r"[-+]|.*\b(dev|proc)/", first.text):
        raise Opaque
    if any("c" in option.text for option in options):
        yield first.text


def _wrapped(name: str, arguments: Sequence[Word]) -> Sequence[Word]:
    known = takewhile(lambda word: word.is_literal or word.text.endswith("{}"), arguments)
    line = "".join(re.sub(r"\s", "_", word.text) + " " for word in known)
    if not (own := re.match(_WRAPPERS[name], line)):
        raise Opaque
    inner = arguments[own[0].count(" ") :]
    if inner and re.match(r"-|.*=", inner[0].text):
        raise Opaque
    return inner


def _fed(words: Sequence[Word]) -> Sequence[Word]:
    """A command that gets more words at run time, which must not be able to choose the program."""
    if words and ("{}" in words[0].text or basename(words[0].text) in {*_SHELLS, *_WRAPPERS, "find"}):
        raise Opaque
    return words
