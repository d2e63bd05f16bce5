"""The task board as tools. Only the lead writes tasks, so a teammate cannot give orders to another."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, WithJsonSchema

from roles.core.capability import Capability, Command
from roles.core.tool import Effect, Tool, ToolError
from roles.team.board import Board, Task
from roles.team.mail import Text, quoted

# The limits are checked but not advertised: the schema is in every request, whether or not there is a team.
Id = Annotated[int, Field(ge=0, lt=10**9), WithJsonSchema({"type": "integer"})]
Line = Annotated[str, Field(max_length=200), WithJsonSchema({"type": "string"})]


class Look(BaseModel):
    """Show one task with its report, or with no id list all."""

    id: Id = 0


class Manage(BaseModel):
    """The team's task board. Ids count from 1. A teammate sees only `title` and `detail`."""

    action: Literal["create", "get", "update", "list"]
    id: Id = 0
    title: Line = ""
    detail: Text = ""
    after: list[Id] = Field([], description="ids to be done first; [0] clears")
    owner: Line = Field("", description="a teammate, or * for any")
    status: Literal["same", "pending", "done", "failed"] = "same"


class TaskReader(Capability):
    def __init__(self, board: Board) -> None:
        self._board = board

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("tasks", Look, Effect.READ, self._look),)

    async def _look(self, call: Look) -> str:
        return _whole(self._board.get(call.id)) if call.id else _listed(self._board)


class Tasks(Capability):
    def __init__(self, board: Board) -> None:
        """It closes the board, so list it before the others that use it."""
        self._board = board

    async def close(self) -> None:
        self._board.close()

    def tools(self) -> Sequence[Tool[Any]]:
        return (Tool("tasks", Manage, Effect.READ, self._manage, lambda call: call.action),)

    def commands(self) -> Sequence[Command]:
        return (Command("tasks", "List the team's tasks. `/tasks ID` shows one.", self._show),)

    async def _manage(self, call: Manage) -> str:
        # Some models fill in every argument, so an empty one must mean "as it is".
        after = [id_ for id_ in call.after if id_] if call.after else None
        owner = "" if call.owner == "*" else call.owner or None
        title, detail = " ".join(call.title.split()) or None, call.detail or None
        match call.action:
            case "create":
                if not title:
                    raise ToolError("Give the task a title.")
                return _line(self._board.create(title, call.detail, after or (), owner))
            case "update":
                status = None if call.status == "same" else call.status
                return _line(
                    self._board.update(call.id, title=title, detail=detail, after=after, owner=owner, status=status)
                )
            case "get":
                return _whole(self._board.get(call.id))
            case "list":
                return _listed(self._board)

    async def _show(self, text: str) -> str:
        if not (id_ := text.strip()):
            return _listed(self._board)
        return _whole(self._board.get(int(id_))) if id_.isdecimal() and len(id_) < 10 else "Use /tasks or /tasks ID."


def _line(task: Task) -> str:
    state = ", ".join(filter(None, ("blocked" if task.is_blocked else task.status, task.owner)))
    after = f" (after {', '.join(map(str, task.after))})" if task.after else ""
    return f"Task {task.id} [{state}] {task.title}{after}"


def _whole(task: Task) -> str:
    return "\n".join(filter(None, (_line(task), task.detail, task.report and f"Report:\n{quoted(task.report)}")))


def _listed(board: Board) -> str:
    """What is still open comes first, since a long result is cut."""
    tasks = sorted(board.tasks(), key=lambda task: task.status == "done")
    return "\n".join((f"Tasks: {board.tally()}.", *map(_line, tasks)))
