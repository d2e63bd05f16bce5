"""What each candidate did on each input."""

from functools import cached_property
from itertools import combinations, product
from typing import Literal

from validation.agreement.literals import alike, parse
from validation.gate.evidence import Record

Pair = tuple[int, int]


class Behaviour(Record):
    kind: Literal["returned", "raised", "stuck", "unknown"]
    """Stuck: it ran out of time or crashed. Unknown: not a literal, not repeatable or not reached."""
    text: str = ""
    """The value's source, or the exception's name."""

    def is_like(self, other: "Behaviour") -> bool:
        return self == other or (self.kind == other.kind == "returned" and alike(parse(self.text), parse(other.text)))

    def __str__(self) -> str:
        return {"returned": self.text, "raised": f"raises {self.text}", "stuck": "no answer"}.get(self.kind, "unknown")


UNKNOWN = Behaviour(kind="unknown")


class Input(Record):
    function: str
    """As `module:name`."""
    call: str
    tested: bool
    """Whether a test makes this very call."""
    novelties: tuple[str, ...] = ()
    """Its traits that no test's input has, such as a negative number."""


class Trial(Input):
    behaviours: tuple[Behaviour, ...]
    """One for each candidate."""

    @cached_property
    def camps(self) -> tuple[tuple[int, ...], ...]:
        """The candidates that behave alike, grouped. One whose behaviour is unknown is in no camp."""
        camps: list[list[int]] = []
        for candidate, did in enumerate(self.behaviours):
            if did.kind != "unknown":
                if camp := next((camp for camp in camps if did.is_like(self.behaviours[camp[0]])), None):
                    camp.append(candidate)
                else:
                    camps.append([candidate])
        return tuple(map(tuple, camps))

    @property
    def parted(self) -> list[Pair]:
        """The pairs of candidates that this input tells apart."""
        return [(min(pair), max(pair)) for camps in combinations(self.camps, 2) for pair in product(*camps)]

    @property
    def refused(self) -> bool:
        """Whether most candidates return nothing."""
        return 2 * sum(did.kind == "returned" for did in self.behaviours) < sum(map(len, self.camps))

    @property
    def doubt(self) -> int:
        """How many signs there are that the input is invalid."""
        return 0 if self.tested else len(self.novelties) + self.refused


class Probe(Record):
    trials: tuple[Trial, ...] = ()
