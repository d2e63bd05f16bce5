"""What an agent may do: its role's grants, then the user's rules, then the user."""

import asyncio
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from roles.core.tool import Alias, Effect, Tool, ToolError

RULE = re.compile(r"([\w*-]+)(?:\((.+)\))?", re.S)
"""`tool`, or `tool(subject)`. In both, * matches anything. The name of an effect stands for all its tools."""

_FILE_TOOLS = {Effect.READ: ("read_file",), Effect.WRITE: ("write_file", "edit_file")}


@dataclass(frozen=True)
class Grants:
    effects: frozenset[Effect] = frozenset({Effect.READ})
    writable: Iterable[str] = ()  # path patterns, in which * also crosses folders
    protected: Iterable[str] = ()  # exceptions to `writable`; each is read anew for every call
    ask: frozenset[Effect] = frozenset()  # the effects that need an allow rule or the user's word
    within: "Grants | None" = None  # a parent's, which these can never exceed

    def permits(self, effect: Effect) -> bool:
        return effect in self.effects and (not self.within or self.within.permits(effect))

    def asks(self, effect: Effect) -> bool:
        return effect in self.ask or bool(self.within and self.within.asks(effect))

    def may_write(self, path: str) -> bool:
        own = _matches(path, self.writable) and not _matches(_folded(path), [*map(_folded, self.protected)])
        return own and Effect.WRITE in self.effects and (not self.within or self.within.may_write(path))


@dataclass(frozen=True)
class Question:
    agent: str
    title: str  # such as "write_file app.py"
    preview: str  # the real command, diff or text
    for_session: str = ""  # what the answer "session" would allow; empty if that answer is not on offer


@dataclass(frozen=True)
class Answer:
    scope: Literal["once", "session", "no"]
    reason: str = ""


class Approver(Protocol):
    async def ask(self, question: Question) -> Answer: ...


class Nobody:
    async def ask(self, question: Question) -> Answer:
        return Answer("no", "There is nobody to ask.")


@dataclass
class Permissions:
    """One for an agent and all its children."""

    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    approver: Approver = field(default_factory=Nobody)
    _approved: set[tuple[str, str]] = field(default_factory=set, init=False)
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def check(self, agent: str, grants: Grants, tool: Tool[Any], arguments: BaseModel) -> None:
        subject = tool.subject(arguments)
        if not grants.permits(tool.effect):
            raise ToolError(f"Your role has no {tool.effect} access.")
        if tool.effect is Effect.WRITE and not grants.may_write(subject):
            exceptions = f", except {protected}" if (protected := ", ".join(grants.protected)) else ""
            raise ToolError(f"You may not write {subject}. Yours to write: {', '.join(grants.writable)}{exceptions}.")
        is_ruled = any(_pattern(_folded(rule), _folded(tool.name), tool.effect) for rule in self.deny)
        is_asked = grants.asks(tool.effect)
        parts = tool.parts(arguments) if tool.parts and (is_ruled or is_asked) else [subject]
        for part in (subject, *(parts or ())):
            if rule := self.denying(tool.name, tool.effect, part):
                raise ToolError(f"The user's rule `{rule}` forbids this.")
        title = f"{tool.name} {subject}".strip()
        is_all_allowed = not is_ruled and any(_pattern(rule, tool.name, tool.effect) == "*" for rule in self.allow)
        if tool.effect is Effect.PERSIST or (parts is None and not is_all_allowed):
            # No rule can vouch for these, or be sure that it does not forbid them.
            await self.confirm(Question(agent, title, tool.preview(arguments)))
        elif is_asked:
            await self._obtain(agent, title, tool, arguments, parts or [subject])

    def denying(self, tool: str, effect: Effect, subject: str) -> str | None:
        tool, subject = _folded(tool), _folded(subject)
        return next((rule for rule in self.deny if _covers(_folded(rule), tool, effect, subject)), None)

    def denying_path(self, effect: Effect, path: str) -> str | None:
        """The rule against reading or writing a path by any means. A rule on a folder covers all that is in it."""
        if not self.deny:
            return None
        folders = map(str, PurePosixPath(path, "_").parents[:-1])
        names = [path, *(name for folder in folders for name in (folder, f"{folder}/") if path.startswith(name))]
        rules = (
            self.denying(tool, effect, start + name)
            for tool in _FILE_TOOLS[effect]
            for name in names
            for start in ("", "./")
        )
        return next(filter(None, rules), None)

    async def confirm(self, question: Question) -> Answer:
        """Raises ToolError, with the user's reason, on a no."""
        async with self._asking:
            return await self._ask(question)

    async def _ask(self, question: Question) -> Answer:
        answer = await self.approver.ask(question)
        if answer.scope == "no":
            raise ToolError(f"Not approved. {answer.reason}".strip())
        return answer

    async def _obtain(
        self, agent: str, title: str, tool: Tool[Any], arguments: BaseModel, parts: Sequence[str]
    ) -> None:
        # Changes to files can be undone, so one answer may cover them all.
        is_write = tool.effect is Effect.WRITE
        needed = {
            (Effect.WRITE.value, "") if is_write else (tool.name, part)
            for part in parts
            if not isinstance(part, Alias)
            and not any(_covers(rule, tool.name, tool.effect, part) for rule in self.allow)
        }
        if needed <= self._approved:
            return
        async with self._asking:
            if wanted := needed - self._approved:  # another agent's question may have settled it meanwhile
                scope = "all changes to files" if is_write else "; ".join(sorted(part or name for name, part in wanted))
                if (await self._ask(Question(agent, title, tool.preview(arguments), scope))).scope == "session":
                    self._approved |= wanted


def _pattern(rule: str, tool: str, effect: Effect) -> str | None:
    """The subjects that a rule covers, or None if it is about another tool."""
    match = RULE.fullmatch(rule)
    return (match[2] or "*") if match and (match[1] == effect or _matches(tool, [match[1]])) else None


@lru_cache(maxsize=1024)  # a folder's name is judged again for each file in it
def _covers(rule: str, tool: str, effect: Effect, subject: str) -> bool:
    if not (pattern := _pattern(rule, tool, effect)):
        return False
    # `ls *` also means a bare `ls`, and `a/**/b` also `a/b`.
    return _matches(subject, {pattern, pattern.removesuffix(" *"), pattern.replace("**/", "")})


def _matches(text: str, patterns: Iterable[str]) -> bool:
    """Only * is special: brackets and question marks are common in paths, commands and addresses."""
    return any(fnmatchcase(text, re.sub(r"[?\[]", r"[\g<0>]", pattern)) for pattern in patterns)


def _folded(text: str) -> str:
    """On macOS and Windows, `Tests/User` is `tests/user`; and an accent can be stored in two ways."""
    return unicodedata.normalize("NFC", text).casefold()
