"""A team's mail. A message stays unread until it stands in its recipient's session, so a crash loses none."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from roles.core.agent import Agent
from roles.core.events import Told
from roles.team.board import Board
from roles.team.store import Refused

EVERYONE = "*"
_UNREAD = "WHERE recipient = ? AND is_read = FALSE"

Text = Annotated[str, Field(max_length=4000), WithJsonSchema({"type": "string"})]
"""What a model may put in a message, a task or a report. The limit is checked, but takes no room in a schema."""


class Kind(StrEnum):
    DIRECT = "message"
    BROADCAST = "message to all"
    SHUTDOWN_REQUEST = "shutdown request"
    SHUTDOWN_RESPONSE = "shutdown response"
    PLAN_REQUEST = "plan to approve or reject"
    PLAN_APPROVAL = "plan approval"
    PLAN_REJECTION = "plan rejection"
    DEPARTURE = "notice of departure"


@dataclass(frozen=True)
class Message:
    id: int
    sender: str
    kind: Kind
    text: str
    missed_by: str | None  # the teammate that it was for, who left without reading it

    @property
    def told(self) -> Told:
        missed = f"; {self.missed_by} left without reading it" if self.missed_by else ""
        heading = f"[{self.kind} from {self.sender}, not from the user{missed}]"
        return Told(text=f"{heading}\n{quoted(self.text)}".rstrip(), sender=f"mail {self.id}")


class Mailbox:
    """One agent's end of the mail. All that it sends bears its name, so nobody can sign as another."""

    def __init__(self, board: Board, name: str, lead: str) -> None:
        """The `lead` can be written to without being a member of the board."""
        self.name, self.lead = name, lead
        self._board, self._store = board, board.store

    def send(self, to: str, text: str, kind: Kind = Kind.DIRECT) -> list[str]:
        """Returns the recipients. `to` may be EVERYONE."""
        with self._store.transaction():
            others = [name for name in (self.lead, *self._board.members()) if name != self.name]
            if not others or to not in (EVERYONE, *others):
                raise Refused(f"Not sent: {to!r} is not here. You can write to: {', '.join(others) or 'nobody'}.")
            if to == EVERYONE and kind is Kind.DIRECT:
                kind = Kind.BROADCAST
            recipients = others if to == EVERYONE else [to]
            for recipient in recipients:
                insert = "INSERT INTO messages (sender, recipient, kind, text) VALUES (?, ?, ?, ?)"
                self._store.run(insert, self.name, recipient, kind.value, text)
        return recipients

    def unread(self) -> list[Message]:
        rows = self._store.run(
            f"SELECT id, sender, kind, text, missed_by FROM messages {_UNREAD} ORDER BY id", self.name
        )
        return [Message(id_, sender, Kind(kind), text, missed_by) for id_, sender, kind, text, missed_by in rows]

    def deliver(self, agent: Agent[Any]) -> None:
        """Moves the oldest unread messages into the session: one at least, and about an eighth of the window."""
        room = agent.model.window // 2  # bytes
        for place, message in enumerate(self.unread()):
            told = message.told
            room -= len(told.text.encode())
            if place and room < 0:
                break
            agent.session.record(told)
            self._store.run("UPDATE messages SET is_read = TRUE WHERE id = ?", message.id)

    def close(self) -> None:
        """For a teammate that has left. Its unread messages go to the lead; a shutdown request or a verdict lapses."""
        with self._store.transaction():
            lapse = f"DELETE FROM messages {_UNREAD} AND kind NOT IN (?, ?)"
            self._store.run(lapse, self.name, Kind.DIRECT.value, Kind.BROADCAST.value)
            self._store.run(f"UPDATE messages SET missed_by = recipient, recipient = ? {_UNREAD}", self.lead, self.name)


def quoted(text: str) -> str:
    """Every line is marked, so that none can pass for a heading or for the user's words."""
    return "\n".join(f"> {line}" for line in text.splitlines())
