"""The two ways in which dependencies go wrong: the code's fault, and nobody's."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

Kind = Literal[
    "missing",
    "suspicious",
    "denied",
    "refused",
    "conflict",
    "unbuildable",
    "unknown-name",
    "unimportable",
    "undeclared",
]


class IndexUnavailable(Exception):
    """Something could not be checked. That says nothing about the code, and is never cached."""


class Problem(BaseModel, frozen=True):
    """Something that the author of the code can mend."""

    path: str = ""
    line: int = 0
    subject: str
    kind: Kind
    message: str

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}: " if self.line else f"{self.path}: " if self.path else ""
        return " ".join(f"{place}{self.subject}: {self.message}".split())


def beyond(problems: Iterable[Problem], inherited: Iterable[Problem]) -> tuple[Problem, ...]:
    """Those that a project did not have before it was changed. Lines may have moved."""
    known = {(problem.path, problem.subject) for problem in inherited}
    return tuple(problem for problem in problems if (problem.path, problem.subject) not in known)


class Rejected(Exception):
    """A problem that has yet to be given its subject and place."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind: Kind = kind

    def about(self, subject: str, path: str = "", line: int = 0) -> Problem:
        return Problem(path=path, line=line, subject=subject, kind=self.kind, message=str(self))
