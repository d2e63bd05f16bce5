"""A schedule: all that was agreed when it was made."""

import re
import textwrap
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from pipeline.errors import BadInput
from pipeline.schedules.timing import Timing
from roles.core.budget import Budget
from roles.core.permissions import RULE, Grants
from roles.core.tool import Effect

Kind = Literal["task", "heartbeat", "check"]

MAX_TEXT = 2000  # characters: whoever approves a schedule has to read all of it
MAX_RULES = 12
_WRITING = ("write", "write_file", "edit_file")
_NEVER = ("persist", "remember", "schedule", "build_project")


class Schedule(BaseModel, frozen=True, allow_inf_nan=False):
    name: str
    timing: Timing
    folder: str
    kind: Kind
    text: str = Field("", max_length=MAX_TEXT)  # the task, or the path of the checklist
    allow: tuple[Annotated[str, Field(max_length=100)], ...] = Field((), max_length=MAX_RULES)
    telegram: bool = False
    pass_threshold: float = Field(100.0, ge=0, le=100)  # a release that breaks one test is news
    budget_usd: float = Field(1.0, gt=0)
    budget_tokens: int = Field(500_000, gt=0)
    budget_minutes: float = Field(15.0, gt=0)

    @classmethod
    def of(cls, folder: Path, **fields: Any) -> "Schedule":
        """From what a user or an agent gave. None stands for the default."""
        given = {name: value for name, value in fields.items() if value is not None}
        try:
            schedule = cls(folder=str(folder.resolve()), **given)
        except ValidationError as error:
            first = error.errors()[0]
            complaint = first["msg"].removeprefix("Value error, ")
            raise BadInput(f"{str(first['loc'][0]).replace('_', '-')}: {complaint}.") from None
        if schedule.kind == "check" and (schedule.text or schedule.allow):
            raise BadInput("A check has no agent, so it takes no text and no rights.")
        if schedule.kind != "check" and not schedule.text.strip():
            raise BadInput(f"A {schedule.kind} needs its text.")
        return schedule

    @field_validator("name")
    @classmethod
    def _plain(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w-]{0,39}", name):
            raise ValueError("Use up to 40 letters, digits and hyphens")
        return name

    @field_validator("allow")
    @classmethod
    def _explicit(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            if not rule.isprintable() or not (match := RULE.fullmatch(rule)) or "*" in match[1]:
                raise ValueError(f"{rule!r} must name a tool or an effect, as in shell(pytest *) or write(docs/*)")
            if match[1] in _NEVER:
                raise ValueError(f"{match[1]} cannot be granted to work that nobody watches")
        return rules

    @property
    def title(self) -> str:
        work = {"check": "check against fresh dependencies", "heartbeat": f"work through {self.text}"}
        return f"{self.name}: {work.get(self.kind, self.text)}"

    def budget(self) -> Budget:
        return Budget(self.budget_usd, self.budget_tokens, self.budget_minutes)

    def grants(self) -> Grants:
        """Only a rule on writing lets a change reach the folder, also a change that an allowed command makes."""
        rules = [match for rule in self.allow if (match := RULE.fullmatch(rule))]
        writable = tuple(rule[2] or "*" for rule in rules if rule[1] in _WRITING)
        effects = {Effect.WRITE} if writable else set()
        if len(rules) > len(writable):
            effects |= {Effect.EXEC, Effect.NETWORK}
        return Grants(frozenset({Effect.READ, *effects}), writable, ask=frozenset(effects))

    def describe(self) -> str:
        """Every field. The text comes last and is quoted, so that it cannot pose as one of the others."""
        timing, minutes = self.timing, f"{self.budget_minutes:g} minutes"
        facts = {
            "Name": self.name,
            "When": f"{timing.when} ({timing.zone}), until it is removed",
            "Folder": self.folder,
            "Results": "the run list and Telegram" if self.telegram else "the run list",
        }
        if self.kind == "check":
            facts["Budget"] = f"{minutes} each time, and no model"
            facts["Check"] = f"{self.pass_threshold:g}% of the tests must pass on the newest dependencies"
        else:
            facts["Budget"] = f"${self.budget_usd:g}, {self.budget_tokens:,} tokens and {minutes} each time"
            facts["Rights"] = "\n           ".join(("read the folder", *self.allow))
            label = "Task" if self.kind == "task" else "Checklist"
            facts[label] = textwrap.indent(self.text, "           > ", lambda _: True).lstrip()
        return "\n".join(f"{label + ':':11}{fact}" for label, fact in facts.items())
