"""A team's mail. A message stays unread until it stands in its recipient's session, so a crash loses none."""

from dataclasses import dataclass
from enum import StrEnum

from roles.core.events import Told
from roles.core.session import Session
from roles.team.board import Board
from roles.team.store import Refused

EVERYONE = "*"


class Kind(StrEnum):
    DIRECT = "message"
    BROADCAST = "message to all"
    SHUTDOWN_REQUEST = "shutdown request"
    SHUTDOWN_RESPONSE = "shutdown response"
    PLAN_REQUEST = "plan to approve or reject"
    PLAN_APPROVAL = "plan approval"
    PLAN_REJECTION = "plan rejection"
    DEATH = "notice of death"


@dataclass(frozen=True)
class Message:
    id: int
    sender: str
    kind: Kind
    text: str

    @property
    def told(self) -> Told:
        heading = f"[{self.kind} from {self.sender}, not from the user]"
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
        select = "SELECT id, sender, kind, text FROM messages WHERE recipient = ? AND is_read = FALSE ORDER BY id"
        return [
            Message(id_, sender, Kind(kind), text) for id_, sender, kind, text in self._store.run(select, self.name)
        ]

    def deliver(self, session: Session, room: int) -> list[Message]:
        """Moves the oldest unread messages into the session: one at least, and more while they fit `room` bytes."""
        delivered: list[Message] = []
        for message in self.unread():
            told = message.told
            room -= len(told.text.encode())
            if delivered and room < 0:
                break
            session.record(told)
            self._store.run("UPDATE messages SET is_read = TRUE WHERE id = ?", message.id)
            delivered.append(message)
        return delivered

    def void_orders(self) -> None:
        """A shutdown request or a verdict on a plan was meant for one teammate, and not for a later namesake."""
        orders = (Kind.SHUTDOWN_REQUEST, Kind.PLAN_APPROVAL, Kind.PLAN_REJECTION)
        void = "UPDATE messages SET is_read = TRUE WHERE recipient = ? AND kind IN (?, ?, ?)"
        self._store.run(void, self.name, *(kind.value for kind in orders))


def quoted(text: str) -> str:
    """Every line is marked, so that none can pass for a heading or for the user's words."""
    return "\n".join(f"> {line}" for line in text.splitlines())
