import subprocess
import sys

import pytest
from filelock import FileLock

from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import DEFAULT_BASE, base_image, homemade_base, with_packages


@pytest.fixture(scope="session")
async def engine():
    async with Engine.connect() as engine:
        yield engine


@pytest.fixture(scope="session")
async def base(engine):
    """The default base if the engine has it, or else a homemade one: tests never contact a registry."""
    if await engine.has_image(DEFAULT_BASE):
        return await base_image(engine, DEFAULT_BASE, print)
    return await homemade_base(engine)


@pytest.fixture(scope="session")
def download_wheels(base, pytestconfig, tmp_path_factory):
    """A function from a requirement to its wheels and those of its dependencies, kept in pytest's cache."""
    cache = getattr(pytestconfig, "cache", None)
    root = cache.mkdir("wheels") if cache else tmp_path_factory.mktemp("wheels")

    def download(requirement):
        folder = root / f"{requirement}-{base.python}"
        with FileLock(f"{folder}.lock"):
            if not (folder / "complete").exists():
                options = ["--quiet", "--only-binary", ":all:", "--python-version", base.python, "--dest", folder]
                subprocess.run([sys.executable, "-m", "pip", "download", *options, requirement], check=True)
                (folder / "complete").touch()
        return sorted(folder.glob("*.whl"))

    return download


@pytest.fixture(scope="session", name="pytest_image")  # A function of that name would be taken for a hook.
async def image_with_pytest(engine, base, download_wheels):
    return await with_packages(engine, base, download_wheels("pytest"))


@pytest.fixture(scope="session")
async def warm_container(engine, pytest_image):
    async with Container.start(engine, pytest_image) as container:
        yield container


@pytest.fixture
async def box(warm_container):
    await warm_container.reset()
    return warm_container
