"""The few inputs that best show where candidates part."""

from collections import Counter
from dataclasses import dataclass

from validation.agreement.behaviour import Probe, Trial

FEW = 8


@dataclass(frozen=True)
class Disagreement:
    function: str
    """As `module:name`."""
    call: str
    """Python source, such as `f([1, 2], 0)`."""
    results: tuple[str, ...]
    """One for each candidate: a literal, `raises NAME`, `no answer` or `unknown`."""


def disagreements(probe: Probe, limit: int = FEW) -> list[Disagreement]:
    """Each way of splitting the candidates gets a turn before any gets a second."""
    waiting = [trial for trial in probe.trials if len(trial.camps) > 1]
    differences = Counter((trial.function, pair) for trial in waiting for pair in trial.parted)
    chosen: list[Trial] = []

    def cost(trial: Trial) -> tuple[int, ...]:
        same_split = [each for each in chosen if (each.function, each.camps) == (trial.function, trial.camps)]
        # An input that is ruled invalid shows nothing, and neither would another with the same novelty.
        same_kind = sum(each.novelties == trial.novelties for each in same_split)
        # Almost any input exposes a broken candidate. The rare ones that part two sound candidates tell more.
        commonness = min(differences[trial.function, pair] for pair in trial.parted)
        return bool(same_split), trial.refused, len(same_split), same_kind, trial.doubt, commonness, len(trial.call)

    while waiting and len(chosen) < limit:
        chosen.append(waiting.pop(min(range(len(waiting)), key=lambda place: cost(waiting[place]))))
    return [Disagreement(each.function, each.call, tuple(map(str, each.behaviours))) for each in chosen]
