"""The architect as judge of the inputs on which candidates disagree. It never sees their code."""

import builtins
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from roles.core.capability import Capability
from roles.core.role import Role
from roles.prompts import prompt
from roles.spec import Spec
from validation.agreement import Disagreement
from validation.agreement.literals import ABSOLUTE, RELATIVE, Call, parse, source


class Ruling(BaseModel, frozen=True):
    call: str = Field(description="copied from the list")
    reason: str = Field(description="how the result follows, or why none does, in a sentence")
    outcome: Literal["returns", "raises", "open"] = Field(description="open: the input is invalid, or not settled")
    result: str = Field("", description="returns: a Python literal, with strings quoted. raises: the exception's name")
    requirement: str = Field("", description="the one that settles it, such as R3")

    @field_validator("call")
    @classmethod
    def _as_listed(cls, call: str) -> str:
        return str(Call.parse(call.strip("` ")))

    @model_validator(mode="after")
    def _literal(self) -> Self:
        if self.outcome == "returns":
            try:
                parse(self.result)
            except ValueError as error:
                raise ValueError(f"the result of {self.call}: {error}. Put a string in quotes") from error
        return self


class Rulings(BaseModel, frozen=True):
    """Give your rulings, one for each call."""

    rulings: tuple[Ruling, ...]


def oracle(spec: Spec) -> Role[Rulings]:
    return Role(prompt("oracle"), Rulings, (_WithinSpec(spec),))


def as_tests(rulings: Iterable[Ruling], disagreements: Sequence[Disagreement], spec: Spec) -> bytes:
    """A pytest file with a test for each disagreement that was settled, or nothing if none was."""
    by_call = {ruling.call: ruling for ruling in rulings if ruling.outcome != "open" and not _flaw(ruling, spec)}
    settled = [by_call[each.call] for each in disagreements if each.call in by_call]
    if not settled:
        return b""
    tests = [_test(number, ruling) for number, ruling in enumerate(settled, 1)]
    names = {Call.parse(each.call).name for each in settled} | {
        each.result for each in settled if each.outcome == "raises"
    }
    imports = sorted(f"from {spec.homes[name]} import {name}" for name in names & spec.homes.keys())
    head = [
        '"""Inputs on which independent solutions disagreed, with the results that the architect ruled right."""',
        *(["import pytest"] if any("pytest." in test for test in tests) else []),
        "\n".join(imports),
    ]
    return ("\n\n\n".join(("\n\n".join(head), *tests)) + "\n").encode()


@dataclass
class _WithinSpec(Capability):
    spec: Spec

    async def before_finishing(self, answer: Rulings) -> Sequence[str]:
        settled = (ruling for ruling in answer.rulings if ruling.outcome != "open")
        return [f"{ruling.call}: {flaw}" for ruling in settled if (flaw := _flaw(ruling, self.spec))]


def _flaw(ruling: Ruling, spec: Spec) -> str | None:
    """Every name that reaches a test is one that the spec or Python defines."""
    if Call.parse(ruling.call).name not in spec.homes:
        return "the spec has no such function."
    if ruling.requirement not in spec.requirements:
        return f"`requirement` must be one of {', '.join(spec.requirements)}."
    if ruling.outcome == "raises" and not _is_exception(ruling.result, spec):
        return "`result` must be the bare name of an exception that is built in or that the spec defines."
    return None


def _is_exception(name: str, spec: Spec) -> bool:
    if name in spec.homes:
        return any(f"class {name}(" in signature for module in spec.modules for signature in module.interface)
    found = vars(builtins).get(name)
    return isinstance(found, type) and issubclass(found, BaseException)


def _test(number: int, ruling: Ruling) -> str:
    call = Call.parse(ruling.call)
    heading = f"def test_{ruling.requirement.lower()}_ruling_{number}_on_{call.name}():"
    if ruling.outcome == "raises":
        return f"{heading}\n    with pytest.raises({ruling.result}):\n        {call}"
    expected = source(parse(ruling.result), lambda value: f"pytest.approx({value!r}, rel={RELATIVE}, abs={ABSOLUTE})")
    return f"{heading}\n    expected = {expected}\n    assert {call} == expected"
