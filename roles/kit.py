"""What the user has set up, as the capabilities that every role shares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from roles.capabilities.compaction import Compaction
from roles.capabilities.memory import Recall, Store
from roles.capabilities.repetition import Repetition
from roles.capabilities.skills import Guidance, Skills
from roles.core.capability import Capability
from sandbox.workspace import Workspace


@dataclass(frozen=True)
class Kit:
    project: Workspace  # whose AGENTS.md, skills and memories apply
    config: Path  # the folder of the user's own AGENTS.md
    scratch: Path  # the run's or the session's folder
    memory: Store
    outside: Callable[[str], Sequence[Capability]]  # by role: the web, MCP servers, and ways to leave a lesson

    def common(self, role: str, topics: Iterable[str] = ()) -> list[Capability]:
        """These go last in a role's list. Skills on `topics` are loaded from the start."""
        skills = Skills(self.project, Path.home(), topics)
        return [*self.outside(role), Recall(self.memory, self.project.root), skills, *self.basic()]

    def basic(self) -> list[Capability]:
        """What even a subagent needs."""
        return [Guidance(self.project, self.config), Repetition(), Compaction(self.scratch / "outputs")]
