"""What an agent may do: its role's grants, then the user's rules, then the user."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from roles.core.tool import Effect, Tool, ToolError

RULE = re.compile(r"([\w*-]+)(?:\((.+)\))?", re.S)
"""`tool`, or `tool(subject)`. In both, * matches anything. The name of an effect stands for all its tools."""


@dataclass(frozen=True)
class Grants:
    effects: frozenset[Effect] = frozenset({Effect.READ})
    writable: tuple[str, ...] = ()  # path patterns, in which * also crosses folders
    protected: tuple[str, ...] = ()  # exceptions to `writable`
    ask: frozenset[Effect] = frozenset()  # the effects that need an allow rule or the user's word
    within: "Grants | None" = None  # a parent's, which these can never exceed

    def permits(self, effect: Effect) -> bool:
        return effect in self.effects and (not self.within or self.within.permits(effect))

    def asks(self, effect: Effect) -> bool:
        return effect in self.ask or bool(self.within and self.within.asks(effect))

    def may_write(self, path: str) -> bool:
        # Folded, because on macOS and Windows `Tests/User` is `tests/user`.
        own = _matches(path, self.writable) and not _matches(path.lower(), self.protected)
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
            exceptions = f", except {', '.join(grants.protected)}" if grants.protected else ""
            raise ToolError(f"You may not write {subject}. Yours to write: {', '.join(grants.writable)}{exceptions}.")
        parts = tool.parts(arguments) if tool.parts else [subject]
        for part in (subject, *(parts or ())):
            if rule := self.denying(tool.name, tool.effect, part):
                raise ToolError(f"The user's rule `{rule}` forbids this.")
        title = f"{tool.name} {subject}".strip()
        if tool.effect is Effect.PERSIST or (parts is None and (self.deny or grants.asks(tool.effect))):
            # No rule can vouch for these, or be sure that it does not forbid them.
            await self.confirm(Question(agent, title, tool.preview(arguments)))
        elif grants.asks(tool.effect):
            await self._obtain(agent, title, tool, arguments, parts or [subject])

    def denying(self, tool: str, effect: Effect, subject: str) -> str | None:
        return next((rule for rule in self.deny if _covers(rule.lower(), tool.lower(), effect, subject.lower())), None)

    async def confirm(self, question: Question) -> Answer:
        """Raises ToolError, with the user's reason, on a no."""
        async with self._asking:
            answer = await self.approver.ask(question)
        if answer.scope == "no":
            raise ToolError(f"Not approved. {answer.reason}".strip())
        return answer

    async def _obtain(
        self, agent: str, title: str, tool: Tool[Any], arguments: BaseModel, parts: Sequence[str]
    ) -> None:
        unruled = [
            part for part in parts if not any(_covers(rule, tool.name, tool.effect, part) for rule in self.allow)
        ]
        # Changes to files can be undone, so one answer may cover them all.
        is_write = tool.effect is Effect.WRITE
        wanted = {(Effect.WRITE.value, "") if is_write else (tool.name, part) for part in unruled} - self._approved
        if wanted:
            scope = "all changes to files" if is_write else "; ".join(sorted(part or name for name, part in wanted))
            if (await self.confirm(Question(agent, title, tool.preview(arguments), scope))).scope == "session":
                self._approved |= wanted


def _covers(rule: str, tool: str, effect: Effect, subject: str) -> bool:
    if not (match := RULE.fullmatch(rule)) or not (match[1] == effect or fnmatchcase(tool, match[1])):
        return False
    pattern = match[2] or "*"
    return _matches(subject, (pattern, pattern.removesuffix(" *")))  # `ls *` also means a bare `ls`


def _matches(text: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)
