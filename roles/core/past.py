"""What agents had done when their run was cut short, so that they can go on without asking the model again."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from roles.core.events import Event, Replied, Returned, Told
from roles.core.model import Reply
from roles.core.session import INTERRUPTED


@dataclass(frozen=True)
class Step:
    reply: Reply
    results: dict[str, Returned] = field(default_factory=dict)  # by call, for those that ran to their end


@dataclass(frozen=True)
class Turn:
    task: str
    steps: list[Step] = field(default_factory=list)


class Past:
    def __init__(self, events: Sequence[Event] = (), saved: int = 0) -> None:
        """What the first `saved` events did to the workspaces has been put back. The agents redo the rest."""
        self.events = events
        self._histories: dict[str, list[Event]] = defaultdict(list)
        self._turns: dict[str, list[Turn]] = defaultdict(list)
        for place, event in enumerate(events):
            self._histories[event.agent].append(event)
            turns = self._turns[event.agent]
            match event:
                case Told(sender="user") if place >= saved:
                    turns.append(Turn(event.text))
                case Replied() if turns:
                    turns[-1].steps.append(Step(event.reply))
                case Returned() if turns and turns[-1].steps and event.text != INTERRUPTED:
                    turns[-1].steps[-1].results[event.call_id] = event

    def history(self, agent: str) -> Sequence[Event]:
        return self._histories.get(agent, ())

    def turns(self, agent: str) -> deque[Turn]:
        return deque(self._turns.get(agent, ()))

    def child_on(self, task: str, parent: str) -> str | None:
        """The name of the child that was given this task."""
        children = (name for name, turns in self._turns.items() if turns and turns[0].task == task)
        return next((name for name in children if name.startswith(f"{parent}/")), None)
