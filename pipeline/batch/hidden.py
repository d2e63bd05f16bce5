"""Hidden tests. They meet a project once its run has ended, in a container of their own, and no model hears of it."""

from pipeline.project import render
from pipeline.settings import Settings
from roles.spec import Spec
from roles.suite import USER_TESTS, in_suite
from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import base_image
from sandbox.workspace import Files
from validation.gate import Gate, decide
from validation.imports import Dependencies, Resolver

ALIAS = "solution"


def with_alias(project: Files, spec: Spec) -> Files:
    """The tests were written before the architect chose any name, so they find it all in the package `solution`."""
    init, main = f"{ALIAS}/__init__.py", f"{ALIAS}/__main__.py"
    starter = f"import runpy\n\nrunpy.run_module({spec.package!r}, run_name='__main__', alter_sys=True)\n".encode()
    # The architect may have chosen that very name.
    return {main: starter, **project, init: project.get(init, b"") + b"\n" + render("alias.py", spec=spec)}


async def failure_of(project: Files, hidden_tests: Files, settings: Settings) -> str | None:
    """Why the project does not pass them all, if it does not. Its own tests and fixtures have no say."""
    code = {path: content for path, content in project.items() if not in_suite(path)}
    # Only what is declared: a name that the project lacks must not be met by somebody's package of that name.
    needs = {"tests/requirements.txt": hidden_tests.get(f"{USER_TESTS}requirements.txt", b"")}
    async with Engine.connect() as engine:
        base = await base_image(engine, settings.base_image, lambda _: None)
        resolver = Resolver(allow=settings.allow_package, deny=settings.deny_package)
        environment = await Dependencies(engine, base, resolver).for_existing(code | needs)
        async with Container.start(engine, environment.image) as box:
            evidence = await Gate(box).run({**code, **hidden_tests})
    if (verdict := decide(evidence, threshold=100)).passed:
        return None
    failing = (f"{case.function}: {case.headline or case.outcome}" for case in evidence.cases if not case.passed)
    return " ".join((*map(str, environment.problems), next(failing, verdict.reasons[0])))
