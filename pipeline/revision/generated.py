"""Knows a project that Trivet made by its Dockerfile, which can then be built and tried as in a first run."""

import re
from dataclasses import dataclass
from typing import Self

from pipeline import project
from sandbox.workspace import Files
from validation.gate.examples import Kind
from validation.imports import Environment, declared

_KINDS: tuple[Kind, ...] = ("library", "cli", "service")


@dataclass(frozen=True)
class Generated:
    package: str
    kind: Kind
    base: str

    @classmethod
    def of(cls, files: Files) -> Self | None:
        """None also if the user has edited the Dockerfile, which may then need a network to build."""
        text = files.get("Dockerfile", b"").replace(b"\r\n", b"\n")
        if not (found := re.fullmatch(r"ARG BASE_IMAGE=(\S+)\n.* /app/(\w+)\n", text.decode(errors="replace"), re.S)):
            return None
        guesses = (cls(found[2], kind, found[1]) for kind in _KINDS)
        return next((guess for guess in guesses if text in map(guess.dockerfile, (False, True))), None)

    def dockerfile(self, has_requirements: bool) -> bytes:
        return project.render("Dockerfile", spec=self, base=self.base, has_requirements=has_requirements)

    def setup_files(self, original: Files, revised: Files, environment: Environment) -> Files:
        """New pins, if the project has come to need other packages. No model can write their hashes."""
        before, after = declared(original), declared(revised)
        if (before.runtime, before.test) == (after.runtime, after.test):
            return {}
        return {"Dockerfile": self.dockerfile(bool(environment.requirements_txt)), **project.pins(environment)}
