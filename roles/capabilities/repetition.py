"""Notices an agent that goes round in circles: warns it, then ends its turn."""

from collections.abc import Hashable, Sequence

from roles.core.capability import Capability
from roles.core.events import Replied, Returned, Told
from roles.core.model import Stalled
from roles.core.session import Session

WARNING = "You are repeating yourself and getting the same results. Try something else, or finish."


class Repetition(Capability):
    async def before_model(self) -> None:
        session = self.agent.session
        repeated = _repeated(_steps(session))
        if repeated >= 4:
            raise Stalled("it kept repeating the same calls with the same results")
        if repeated == 2:
            session.record(Told(text=WARNING, sender="trivet"))


def _steps(session: Session) -> list[Hashable]:
    """This turn's latest steps, newest first, each as its calls and their results."""
    steps: list[Hashable] = []
    results: list[str] = []
    for event in reversed(session.events):
        if isinstance(event, Returned):
            results.append(event.text)
        elif isinstance(event, Replied):
            steps.append((*((call.name, call.arguments) for call in event.reply.calls), *results))
            results = []
        elif isinstance(event, Told) and event.sender == "user":
            break
        if len(steps) == 8:
            break
    return steps


def _repeated(steps: Sequence[Hashable]) -> int:
    """How many of the newest steps echo the one 1, 2 or 3 steps before: 2 for A A A, and for A B A B."""
    echoes = ([a == b for a, b in zip(steps, steps[period:], strict=False)] for period in (1, 2, 3))
    return max([*echo, False].index(False) for echo in echoes)
