"""The assistant works with the user in their own folder, and asks before it does anything but read."""

from roles.capabilities.files import FileTools
from roles.capabilities.jobs import JobTools
from roles.capabilities.memory import Remembering
from roles.capabilities.packages import Inspection
from roles.capabilities.plan_mode import PlanMode
from roles.capabilities.self_check import SelfCheck
from roles.capabilities.shell import Shell
from roles.capabilities.subagents import Subagents
from roles.capabilities.tasks import TaskReader, Tasks
from roles.capabilities.team import Team
from roles.capabilities.todos import Todos
from roles.capabilities.undo import Undo
from roles.core.capability import Capability
from roles.core.jobs import Jobs
from roles.core.permissions import Grants
from roles.core.role import Prose, Role
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.team import Board
from roles.workshop import Desk

NAME = "assistant"
BOARD = "team.sqlite"
MAX_STEPS = 1000  # the budget and the user end a turn long before


def assistant(desk: Desk, kit: Kit, *more: Capability) -> Role[Prose]:
    grants = Grants(frozenset(Effect), writable=("*",), ask=frozenset(Effect) - {Effect.READ})
    workspace, jobs, board = desk.workspace, Jobs(), Board(kit.scratch / BOARD)

    def reader() -> list[Capability]:
        return [FileTools(workspace, checks_syntax=False), *kit.basic()]

    def worker() -> list[Capability]:
        return [Shell(desk, grants), Inspection(desk), *reader()]

    def teammate() -> list[Capability]:
        return [TaskReader(board), *worker()]

    capabilities = (
        FileTools(workspace, checks_syntax=False),
        Shell(desk, grants, jobs),
        JobTools(jobs),
        Inspection(desk),
        Undo(workspace, kit.scratch),
        Tasks(board),
        Team(board, teammate),
        Todos(),
        PlanMode(),
        Subagents(reader, worker, jobs),
        SelfCheck(workspace, reader),
        Remembering(kit.memory, workspace.root),
        *more,
        *kit.common(NAME),
    )
    return Role(prompt("assistant"), Prose, capabilities, grants, MAX_STEPS)
