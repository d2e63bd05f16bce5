"""Where to cut a session's view, and what to spare. Sizes are in bytes."""

from collections.abc import Sequence

from roles.core.events import Replied, Returned, Told
from roles.core.session import Entry, Session


def spared(session: Session, capacity: int) -> list[int]:
    """The user's messages that stay word for word: the first, the latest, and the newest others that fit."""
    view = session.view
    said = [place for place, entry in enumerate(view) if isinstance(entry.event, Told) and entry.event.sender == "user"]
    # One that could never be sent must not block all that follow it.
    sendable = [place for place in said if session.briefing_size + view[place].size <= capacity]
    chosen = {*sendable[:1], *said[-1:]}
    room = capacity // 8
    for place in reversed(sendable):
        if place not in chosen and view[place].size <= room:
            chosen.add(place)
            room -= view[place].size
    return sorted(chosen)


def tail(view: Sequence[Entry], free: Sequence[int], room: int, *, for_latest: int) -> int:
    """Where the newest whole exchanges begin that fit in `room`. The entries at `free` do not count.

    The latest exchange may take up to `for_latest`, since the model has not yet seen its results.
    """
    begin, size, is_latest = len(view), 0, True
    for place, entry in reversed(list(enumerate(view))):
        size += 0 if place in free else entry.size
        if size > (for_latest if is_latest else room):
            break
        if not isinstance(entry.event, Returned):
            begin = place
            is_latest = is_latest and not isinstance(entry.event, Replied)
    return begin
