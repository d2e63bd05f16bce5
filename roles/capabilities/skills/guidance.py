"""AGENTS.md: what the authors of a project want every agent to know."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from roles.capabilities.skills.reading import read
from roles.core.capability import Capability
from roles.core.events import Kept, Returned, Told
from roles.prompts import prompt
from sandbox.workspace import Workspace, WorkspaceError

NAMES = ("AGENTS.override.md", "AGENTS.md")  # in a folder, the first that exists
MAX_LENGTH = 32 * 1024  # characters
FILE_TOOLS = ("read_file", "write_file", "edit_file")


class Guidance(Capability):
    """The files from the repository's root down to the workspace open the session. Deeper ones come when needed."""

    def __init__(self, workspace: Workspace, personal: Path | None = None) -> None:
        """`personal` is the folder of the user's own AGENTS.md, which holds for every project."""
        self._workspace, self._personal = workspace, personal

    def instructions(self) -> str:
        root = self._workspace.root
        chain = [root, *root.parents]
        top = next((place for place, folder in enumerate(chain) if os.path.lexists(folder / ".git")), 0)
        places = [
            (self._above(folder, "../" * depth), "", "../" * depth) for depth, folder in enumerate(chain[: top + 1])
        ]
        return self._gather(
            [*places, *([(Workspace(self._personal), "", "The user's own ")] if self._personal else [])]
        )

    async def after_call(self, result: Returned) -> Returned:
        tool, _, path = result.caption.partition(" ")
        for folder in reversed(PurePosixPath(path).parents[:-1] if result.ok and tool in FILE_TOOLS else ()):
            if (key := f"guidance for {folder}") not in self.agent.session.kept:
                text = self._gather([(self._workspace, f"{folder}/", "")])
                reminder = f"{folder}/ has an AGENTS.md. Read it again before you change files there."
                self.agent.session.record(Kept(key=key, value=True, reminder=reminder if text else ""))
                if text:
                    self.agent.inbox.append(Told(text=text, sender="trivet"))
        return result

    def _above(self, folder: Path, way: str) -> Workspace:
        return Workspace(folder, withheld=lambda path: self._workspace.withholds(way + path))

    def _gather(self, places: Sequence[tuple[Workspace, str, str]]) -> str:
        """Each place is a confinement, a folder in it, and how to name it. The first has first call on the room."""
        files, room = {}, min(self.agent.model.window // 2, MAX_LENGTH)
        for within, folder, label in places:
            present = (folder + name for name in NAMES if os.path.lexists(within.root / folder / name))
            path = next((each for each in present if not within.withholds(each)), None)
            try:
                text = read(within, path, room + 1) if path else ""
            except WorkspaceError as error:
                self.agent.log.note(f"{label}{path} is left out. {error}")
                continue
            if len(text) > room:
                self.agent.log.note(f"{label}{path} is cut after {room:,} characters, to leave room for the work.")
            if text := text[:room].strip():
                files[f"{label}{path}"] = text
                room -= len(text)
        return prompt("guidance", files=list(files.items())[::-1]) if files else ""
