"""What a team shares: a board of tasks, mail, and the life of a teammate. It knows no model and no tool."""

from roles.team.board import Board, Task
from roles.team.life import serve

__all__ = ["Board", "Task", "serve"]
