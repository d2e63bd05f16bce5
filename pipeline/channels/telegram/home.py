"""What a chat keeps across restarts: a workspace of its own, and which session it is in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, ValidationError

from pipeline import sessions
from pipeline.errors import BadInput
from pipeline.runs import data_folder
from roles.core.log import Listener
from sandbox.workspace import Workspace

_BOOKMARK = "chat.json"


class _Bookmark(BaseModel):
    format: Literal[1] = 1
    session: str


class Home:
    def __init__(self, chat: int) -> None:
        """The workspace starts empty. The assistant reads without asking, so it gets no folder of the user's."""
        self._folder = Workspace(data_folder() / "telegram" / str(chat))
        self._folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.workspace = self._folder.root / "workspace"
        self.workspace.mkdir(exist_ok=True)

    @contextmanager
    def session(self, listeners: Sequence[Listener]) -> Iterator[sessions.OpenSession]:
        id_ = self._bookmarked()
        with sessions.reopen(id_, listeners) if id_ else sessions.create(self.workspace, listeners) as session:
            self._folder.write(_BOOKMARK, _Bookmark(session=session.id).model_dump_json().encode())
            yield session

    def leave_session(self) -> None:
        (self._folder.root / _BOOKMARK).unlink(missing_ok=True)

    def _bookmarked(self) -> str | None:
        if not self._folder.exists(_BOOKMARK):
            return None
        try:
            id_ = _Bookmark.model_validate_json(self._folder.read(_BOOKMARK)).session
        except ValidationError:
            raise BadInput(f"{_BOOKMARK} is damaged, or from a newer Trivet. /new starts afresh.") from None
        return id_ if (sessions.sessions_folder() / id_).is_dir() else None
