"""Agent Skills: a line each in an index, and the whole text once one is needed. A skill is only ever read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from roles.capabilities.skills.catalog import MANIFEST, MAX_FILE, Skill, discover
from roles.capabilities.skills.guidance import Guidance
from roles.capabilities.skills.reading import read
from roles.core.capability import Capability, Command
from roles.core.events import Kept, Told
from roles.core.tool import Effect, Tool, ToolError
from roles.prompts import prompt
from sandbox.workspace import Workspace, WorkspaceError

__all__ = ["Guidance", "Skills"]

ROOMY = 16_000  # tokens; a smaller window is given no skill unasked
MAX_INDEX = 16_000  # characters
SHORTEST_LINE = 80
MAX_LISTED_FILES = 50


class Load(BaseModel):
    """Read a skill, or one of its files, when the work calls for it. The skills:"""

    name: str
    file: str = MANIFEST


class Skills(Capability):
    def __init__(
        self, workspace: Workspace | None = None, home: Path | None = None, topics: Iterable[str] = ()
    ) -> None:
        """Trivet's own skills, those under `home`, and the workspace's.

        Skills on `topics`, such as a spec's kind and packages, are in the prompt from the start, which saves a call.
        """
        self._workspace, self._home = workspace, home
        self._topics = {re.split(r"[^\w.-]", topic.lower())[0] for topic in topics}  # mcp[cli]>=2 is mcp

    async def open(self) -> None:
        self._skills = discover(self._workspace, self._home, self.agent.log.note)
        topics = self._topics if self.agent.model.window >= ROOMY else set()
        self._preloaded = [skill for skill in self._skills.values() if skill.topics & topics]

    def instructions(self) -> str:
        return "\n\n".join(map(_opened, self._preloaded))

    def tools(self) -> Sequence[Tool[Any]]:
        tool = Tool("skill", Load, Effect.READ, self._load, self._locate)
        description = "\n".join((tool.schema.description, *self._index()))
        return (replace(tool, declared=tool.schema.model_copy(update={"description": description})),)

    def commands(self) -> Sequence[Command]:
        return (Command("skill", "List the skills, or load the one named for your next message.", self._command),)

    def _index(self) -> list[str]:
        """The project's first. In a small window the lines get shorter, and then fewer."""
        listed = [
            skill for skill in reversed(self._skills.values()) if skill.is_listed and skill not in self._preloaded
        ]
        room = min(self.agent.model.window // 5, MAX_INDEX)
        width = max(room // max(len(listed), 1), SHORTEST_LINE)
        if left_out := listed[room // width :]:
            self.agent.log.note(f"{len(left_out)} skills do not fit this model's window. /skill NAME still loads them.")
        return [_line(skill)[:width] for skill in listed[: room // width]]

    def _locate(self, call: Load) -> str:
        """For a project's skill, the file's path in the workspace: that is what the user's rules name."""
        if not (skill := self._skills.get(call.name)) or not (
            skill.is_listed or _key(skill) in self.agent.session.kept
        ):
            raise ToolError(f"There is no skill {call.name}.")
        try:
            return f"{skill.path or skill.name}/{skill.folder.locate(call.file)}"
        except WorkspaceError:
            raise ToolError(f"{call.file} lies outside the skill's folder, or may hold secrets.") from None

    async def _load(self, call: Load) -> str:
        skill = self._skills[call.name]
        try:
            return self._use(skill) if call.file == MANIFEST else read(skill.folder, call.file, MAX_FILE)
        except WorkspaceError as error:
            raise ToolError(str(error)) from error

    async def _command(self, name: str) -> str:
        if not (skill := self._skills.get(name.strip())):
            return "\n".join(sorted(map(_line, self._skills.values())))
        try:
            self.agent.inbox.append(Told(text=self._use(skill), sender="trivet"))
        except WorkspaceError as error:
            return str(error)
        return f"{skill.name} goes with your next message."

    def _use(self, skill: Skill) -> str:
        text = _opened(skill)
        reminder = f"You have used the skill {skill.name}. Read it again if you still need it."
        self.agent.session.record(Kept(key=_key(skill), value=True, reminder=reminder))
        return text


def _opened(skill: Skill) -> str:
    files = [path for path in islice(skill.folder.paths(), MAX_LISTED_FILES) if path != MANIFEST]
    return prompt("skill", skill=skill, body=skill.body(), files=files)


def _line(skill: Skill) -> str:
    return f"- {skill.name}: {skill.description}"


def _key(skill: Skill) -> str:
    return f"skill {skill.name}"
