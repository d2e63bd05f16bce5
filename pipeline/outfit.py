"""Turns the user's settings into what the roles work with."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from pipeline.errors import BadInput
from pipeline.inputs import read_text
from pipeline.runs import data_folder, memory_store
from pipeline.settings import Settings, config_path
from roles.capabilities.mcp import Mcp, Server
from roles.capabilities.memory import Lessons
from roles.capabilities.recorded import Recorded
from roles.capabilities.web import Web
from roles.core.capability import Capability
from roles.core.events import Event
from roles.kit import Kit
from sandbox.cache import cache_folder
from sandbox.workspace import NOTHING, Withheld, Workspace
from validation.imports import Adviser, Resolver


class _McpFile(BaseModel):
    servers: dict[str, Server] = Field(alias="mcpServers")


def kit(
    settings: Settings, project: Path, scratch: Path, recording: Sequence[Event] = (), withheld: Withheld = NOTHING
) -> Kit:
    """`scratch` is the folder of the run or session, and is named for it."""
    config, memory = config_path().parent, memory_store()
    servers = {} if recording else mcp_servers()

    def outside(role: str) -> list[Capability]:
        if recording:
            return [Recorded(recording)]
        granted = {name: server for name, server in servers.items() if role in server.roles and not server.disabled}
        if role in ("engineer", "tester"):
            return [Mcp(granted, config), Lessons(memory, scratch.name)]
        return [
            Mcp(granted, config),
            *([Web(settings.web_search(), settings.private_hosts)] if settings.search else []),
        ]

    return Kit(Workspace(project, own_files(), withheld=withheld), config, scratch, memory, outside)


def own_files() -> tuple[Path, ...]:
    """Trivet's. The config files are named one by one, since each may be a link into a folder of dotfiles."""
    config = config_path().parent
    return config, *config.glob("*"), data_folder(), cache_folder()


def resolver(settings: Settings, notify: Callable[[str], None], adviser: Adviser | None = None) -> Resolver:
    if not (search := settings.web_search()) and settings.search:
        notify("TAVILY_API_KEY is not set, so there is no web search.")
    allow, deny = settings.allow_package, settings.deny_package
    return Resolver(search=search, adviser=adviser, allow=allow, deny=deny, notify=notify)


def mcp_servers() -> dict[str, Server]:
    """Only from the user's own folder: a project's files cannot start programs on the host."""
    path = config_path().with_name("mcp.json")
    try:
        return _McpFile.model_validate_json(read_text(path)).servers if path.is_file() else {}
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{path}: {'.'.join(map(str, first['loc']))} {first['msg']}.") from None
