import asyncio
from functools import partial

import pytest

from sandbox.container import Container
from tests.support.index import EVERYTHING
from validation.imports import Dependencies, IndexUnavailable, Resolver

FILES = {"app.py": b"import requests, widgetry", "tests/test_app.py": b"import freezegun"}


@pytest.fixture
def dependencies(engine, base, index):
    """Every test ends up with these four packages, so that they all share one image."""
    index.add("requests", requires=["inhouse"], version="2.0")
    index.add("freezegun", requires=["inhouse"])
    index.add("inhouse", {"cogs.py": "x = 1"}, age_days=0)
    return Dependencies(engine, base, Resolver())


async def test_imports_become_an_image_and_a_lock(dependencies, engine):
    found = await dependencies.provide(FILES, ["requests>1,<3"])
    assert (found.runtime, found.test) == (("requests<3,>=2.0",), ("freezegun>=1.0", "pytest>=1.0"))
    assert [wheel.name.split("-")[0] for wheel in found.wheels] == ["inhouse", "requests"]
    assert [problem.subject for problem in found.problems] == ["widgetry"]
    assert "freezegun" not in found.requirements_txt
    assert "inhouse==1.0" in found.test_requirements_txt
    async with Container.start(engine, found.image) as box:
        assert (await box.exec(["python", "-c", "import requests, cogs, freezegun, pytest"])).status == 0


async def test_an_outage_is_forgotten_and_a_success_is_remembered(dependencies, index):
    provide = partial(dependencies.provide, {}, ["requests", "freezegun"])
    index.failures[EVERYTHING] = 503
    with pytest.raises(IndexUnavailable, match="503"):
        await provide()
    index.failures.clear()
    first, second = await asyncio.gather(provide(), provide())
    index.failures[EVERYTHING] = 503
    assert first == second == await provide()


async def test_an_existing_project_gets_what_it_declares_and_what_its_tests_load(dependencies):
    files = {
        "requirements.txt": b"inhouse",
        "src/app/__init__.py": b"from . import core",
        "src/app/core.py": b"import cogs, requests, widgetry\ndef rarely(): import torch",
        "docs/conf.py": b"import sphinx, gadgetry",
        "tests/test_app.py": b"import app, freezegun",
    }
    found = await dependencies.for_existing(files)
    assert sorted(found.versions) == ["freezegun", "inhouse", "pytest", "requests"]
    assert [(problem.path, problem.subject) for problem in found.problems] == [("src/app/core.py", "widgetry")]
