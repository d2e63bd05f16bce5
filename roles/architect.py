"""The architect turns the description into a spec. It can read, and nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from pydantic import Field, create_model

from roles.capabilities.files import FileTools
from roles.capabilities.packages import Inspection
from roles.capabilities.subagents import Subagents
from roles.change import Change
from roles.core.capability import Capability
from roles.core.permissions import Grants
from roles.core.role import Role
from roles.core.tool import Effect
from roles.kit import Kit
from roles.prompts import prompt
from roles.source import syntax_error
from roles.spec import Spec
from roles.suite import Place, tests_in
from roles.workshop import Desk, Workshop
from sandbox.workspace import Files


def architect(desk: Desk, kit: Kit, answer: type[Spec]) -> Role[Spec]:
    explorers = Subagents(lambda: [FileTools(desk.workspace), *kit.basic()])
    reading = [FileTools(desk.workspace), explorers] if any(desk.workspace.paths()) else []
    capabilities = (*reading, Inspection(desk), _Sound(desk.workshop), *kit.common("architect"))
    grants = Grants(frozenset({Effect.READ, Effect.NETWORK}))
    if issubclass(answer, Change):
        return Role(prompt("architect_change"), answer, capabilities, grants)
    return Role(prompt("architect"), answer, capabilities, grants, example=prompt("architect_example"))


def for_review(answer: type[Spec]) -> type[Spec]:
    """With two more fields, which would only cost tokens in a run that nobody reviews."""
    assumptions = Field((), description="for the user, who will review this: what you decided where they were silent")
    questions = Field((), description="for the user: what you most need to know. The spec holds your best guess")
    return create_model(
        answer.__name__,
        __base__=answer,
        __doc__=answer.__doc__,
        assumptions=(tuple[str, ...], assumptions),
        questions=(tuple[str, ...], questions),
    )


async def objections_to(spec: Spec, workshop: Workshop) -> list[str]:
    """What a spec's own validation cannot know."""
    if canonicalize_name(spec.package) in map(canonicalize_name, spec.third_party_packages):
        return [f"`{spec.package}` is both the project and a package that it needs. Rename or remove one."]
    misfits = _misfits(spec, workshop.original) if isinstance(spec, Change) else ()
    return [*misfits, *map(str, await workshop.vet(spec.third_party_packages))]


@dataclass
class _Sound(Capability):
    workshop: Workshop

    async def before_finishing(self, answer: Spec) -> Sequence[str]:
        return await objections_to(answer, self.workshop)


def _misfits(change: Change, project: Files) -> Iterator[str]:
    for retired in change.retired:
        path, function, _ = retired.flaw
        if path not in project or (function and Place(path, function) not in tests_in({path: project[path]})):
            yield f"No test {retired.test} is defined. Name the file, and the class if any, that holds its source."
    if syntax_error(change.test_file, project.get(change.test_file, b"")):
        yield f"{change.test_file} is not in Python 3.11 syntax, so it cannot be added to. Name a new test file."
