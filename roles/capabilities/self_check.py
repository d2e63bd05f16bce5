"""Before an agent stops, a fresh reader asks whether the user's goal is met. It can object, and nothing else."""

from collections.abc import Callable, Sequence
from typing import Self

from pydantic import BaseModel, Field, model_validator

from roles.core.budget import OutOfBudget
from roles.core.capability import Capability
from roles.core.events import Kept, Returned
from roles.core.model import Stalled
from roles.core.role import Role
from roles.prompts import prompt
from sandbox.workspace import Change, Workspace

KEY = "self_checks"
MAX_STEPS = 12


class Review(BaseModel):
    """Give your verdict."""

    met: bool = Field(description="whether the user's latest request is fulfilled")
    gaps: list[str] = Field([], max_length=5, description="if not: each thing that is missing or wrong, and where")

    @model_validator(mode="after")
    def _explained(self) -> Self:
        if not self.met and not self.gaps:
            raise ValueError("Name at least one gap.")
        return self


class SelfCheck(Capability):
    def __init__(self, workspace: Workspace, reader: Callable[[], Sequence[Capability]], rounds: int = 2) -> None:
        """`reader` makes the reviewer's capabilities. There are at most `rounds` reviews in a turn."""
        self._workspace, self._reader, self._rounds = workspace, reader, rounds
        self._turn = self._reviews = self._first_event = 0
        self._changed: set[str] = set()
        self._is_due = False

    async def open(self) -> None:
        self._workspace.watchers.append(self._notice)

    async def close(self) -> None:
        self._workspace.watchers.remove(self._notice)

    async def before_model(self) -> None:
        session = self.agent.session
        if self._turn != len(session.asked):
            self._turn, self._first_event = len(session.asked), len(session.events)
            self._reviews, self._changed, self._is_due = 0, set(), False

    async def before_finishing(self, answer: BaseModel) -> Sequence[str]:
        if not self._is_due or self._reviews == self._rounds:
            return ()
        self._is_due = False  # an agent that disagrees, and changes nothing, has the last word
        self._reviews += 1
        try:
            review = await self._review(answer)
        except OutOfBudget:
            raise
        except Stalled as reason:
            self.agent.log.note(f"The self-check gave no verdict: {reason}")
            return ()
        return () if review.met else [f"A reviewer objects (mend it, or say why not): {gap}" for gap in review.gaps]

    def _notice(self, change: Change) -> None:
        self._changed.add(change.path)
        self._is_due = True

    async def _review(self, answer: BaseModel) -> Review:
        session = self.agent.session
        number = session.kept.get(KEY, 0) + 1
        session.record(Kept(key=KEY, value=number))
        task = prompt(
            "self_check_task",
            requests=[told.text for told in session.asked[-4:]],
            changed=sorted(self._changed)[:50],
            results=[event for event in session.events[self._first_event :] if isinstance(event, Returned)][-8:],
            answer=answer.model_dump_json(),
        )
        role = Role(prompt("self_check"), Review, self._reader(), max_steps=MAX_STEPS)
        async with self.agent.child(f"{self.agent.name}/check-{number}", role) as reviewer:
            return await reviewer.run(task)
