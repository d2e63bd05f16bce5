"""What a batch is asked to do: each problem once with each model, within limits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from pipeline import casting
from pipeline.batch.problems import Problem
from pipeline.errors import BadInput
from pipeline.settings import Settings
from roles.core.budget import Budget
from roles.models import embedded
from roles.models.pace import Pacer
from sandbox.engine import digest

_RULES = {"max_iterations", "pass_threshold", "candidates", "engineers"}
_RULES |= {"architect_model", "engineer_model", "tester_model", "strong_model"}


@dataclass(frozen=True)
class Order:
    problem: Problem
    model: str
    settings: Settings

    @property
    def key(self) -> tuple[str, str]:
        return self.problem.id, self.model

    @property
    def fingerprint(self) -> str:
        """Of all that a result depends on, and that the user may have changed before going on with a batch."""
        problem = self.problem
        suites = (repr(sorted(files.items())) for files in (problem.tests, problem.hidden_tests))
        return digest(problem.description, *suites, self.settings.model_dump_json(include=_RULES))


@dataclass(frozen=True)
class Limits:
    """On the batch as a whole. The rates hold for each model."""

    budget_usd: float = math.inf
    budget_tokens: float = math.inf
    budget_minutes: float = math.inf
    requests_per_minute: float = math.inf
    tokens_per_minute: float = math.inf

    @classmethod
    def of(cls, flags: Mapping[str, Any], settings: Settings) -> Self:
        """Unless the user says otherwise, a batch may cost no more than one run may."""
        given = {name: flags[name] for name in cls.__annotations__ if flags.get(name) is not None}
        return cls(**{"budget_usd": settings.budget_usd} | given)

    def budget(self) -> Budget:
        return Budget(self.budget_usd, self.budget_tokens, self.budget_minutes)

    def pacers(self) -> Callable[[str], Pacer]:
        return cache(lambda model: Pacer(self.requests_per_minute, self.tokens_per_minute))


def orders_for(
    problems: Sequence[Problem], models: Sequence[str], settings: Settings, notify: Callable[[str], None]
) -> list[Order]:
    """Problem by problem, so that the models can be compared even if the budget ends the batch early."""
    remote = {name for name in models if not embedded.is_embedded(name)}
    apart = "Run each model into the same --output-dir, and then name them all for the comparison."
    if settings.api_base and len({name.partition("/")[0] for name in remote}) > 1:
        raise BadInput(f"--api-base would be sent the keys of several providers. {apart}")
    if settings.price and len(remote) > 1:
        raise BadInput(f"--price would apply to every model. {apart}")
    casts = {}
    names: Sequence[str | None] = models
    for model in names or [settings.model]:
        own = settings.model_copy(update={"model": model})
        cast = casting.cast(own, notify)  # here, since a worker elsewhere may have other keys
        casts[model or cast["engineer"]] = own.model_copy(update={f"{role}_model": cast[role] for role in cast})
    return [Order(problem, model, own) for problem in problems for model, own in casts.items()]
