"""Finds SKILL.md folders, and reads them as leniently as other agents do."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roles.capabilities.skills.reading import read
from sandbox.workspace import Workspace, WorkspaceError

MANIFEST = "SKILL.md"
SHIPPED = Path(__file__).parents[2] / "skills"
LOCATIONS = (".gemini/skills", ".cursor/skills", ".github/skills", ".claude/skills", ".agents/skills")  # the last wins
MAX_SKILLS = 200  # in one location
MAX_FILE = 500_000  # characters
MAX_HEADER = 20_000

_HEADER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.S | re.M)
_PLAIN_VALUE = re.compile(r"^([\w-]+):[ \t]+([^\s>|'\"].*(?:\n[ \t]+\S.*)*)", re.M)
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Workspace
    path: str  # of the folder in the workspace; empty if it lies outside
    topics: frozenset[str]  # the kinds of project, and the packages, for which it is loaded unasked
    is_listed: bool  # False if only the user may call for it

    def body(self) -> str:
        return _HEADER.sub("", read(self.folder, MANIFEST, MAX_FILE)).strip()


def discover(workspace: Workspace | None, home: Path | None, warn: Callable[[str], None]) -> dict[str, Skill]:
    """By name. A project's skill replaces the user's, and the user's replaces Trivet's."""
    skills = {}
    for folder, project in _folders(workspace, home):
        try:
            # The user may link their own skills from anywhere. A project's must lie inside it.
            skill = _load(folder, project, warn)
        except (WorkspaceError, ValueError) as error:
            warn(f"The skill in {folder} is left out. {error}")
        else:
            skills[skill.name] = skill
    return skills


def _folders(workspace: Workspace | None, home: Path | None) -> Iterator[tuple[Path, Workspace | None]]:
    places: list[tuple[Path, Workspace | None]] = [(SHIPPED, None)]
    places += [(home / location, None) for location in LOCATIONS] if home else []
    places += [(workspace.root / location, workspace) for location in LOCATIONS] if workspace else []
    for place, project in places:
        folders = sorted(place.iterdir()) if os.access(place, os.R_OK) and place.is_dir() else []
        yield from ((folder, project) for folder in folders[:MAX_SKILLS] if os.path.lexists(folder / MANIFEST))


def _load(folder: Path, project: Workspace | None, warn: Callable[[str], None]) -> Skill:
    path = project.locate(str(folder)) if project else ""
    confined = Workspace(folder, withheld=lambda name: bool(project and project.withholds(f"{path}/{name}")))
    fields = _header(read(confined, MANIFEST, MAX_HEADER))
    if not (description := _text(fields, "description")):
        raise ValueError(f"Its {MANIFEST} must begin with a header that has a `description`.")
    name = _text(fields, "name") or folder.name
    if len(name) > 64 or not _NAME.fullmatch(name):
        warn(f"The skill in {folder} goes by its folder's name: a `name` has lowercase letters, digits and hyphens.")
        name = folder.name
    topics = frozenset(_text(fields.get("metadata"), "trivet-topics").split())
    is_listed = _text(fields, "disable-model-invocation").lower() != "true"
    return Skill(name, description[:1024], confined, path, topics, is_listed)


def _header(text: str) -> Any:
    import yaml

    header = match[1] if (match := _HEADER.match(text)) else ""
    # Many skills have a colon in an unquoted value, which YAML forbids.
    for attempt in (
        header,
        _PLAIN_VALUE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", header),
    ):
        try:
            return yaml.load(attempt, yaml.BaseLoader)  # builds only text, lists and maps
        except (yaml.YAMLError, RecursionError):
            continue
    raise ValueError(f"The header of its {MANIFEST} is not valid YAML.")


def _text(fields: Any, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    return " ".join(value.split()).encode(errors="replace").decode() if isinstance(value, str) else ""
