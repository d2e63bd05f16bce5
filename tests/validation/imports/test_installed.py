import pytest

from sandbox.container import Container
from sandbox.images import with_packages
from tests.support.index import MockIndex
from validation.imports import confirm, signatures

PACKAGE = {
    "widgetry/__init__.py": "print('hello')\nopen('litter', 'w')\ndef make_widget(size: int = 1):\n 'Make one.'",
    "widgetry/server/__init__.py": "from widgetry.server._core import RPCServer",
    "widgetry/server/_core.py": "class RPCServer:\n 'Serves.'\n async def run(self, port=80):\n  'Listen.'",
    "widgetry/deep/parts.py": "DEFAULTS = ()",
    "widgetry/plots.py": "import not_there",
    "widgetry/models.py": "raise RuntimeError('settings are not configured')",
    "widgetry/huge.py": "\n".join(f"def function_{number}(a, b): ..." for number in range(2000)),
    "crashing.py": "import os; os._exit(9)",
}


@pytest.fixture(scope="module")
async def stocked(engine, base, tmp_path_factory):
    with MockIndex() as index:
        index.add("widgetry", PACKAGE)
    ((name, content),) = index.files.items()
    wheel = tmp_path_factory.mktemp("wheels") / name
    wheel.write_bytes(content)
    async with Container.start(engine, await with_packages(engine, base, [wheel])) as box:
        yield box


async def test_real_names_pass_and_the_work_folder_is_left_alone(stocked):
    await stocked.write({"widgetry.py": b"raise ImportError"})
    source = b"import widgetry as w, widgetry.models\nfrom widgetry import server, make_widget\nw.server.RPCServer.x"
    assert await confirm(stocked, {"a.py": source}) == ()
    assert list(await stocked.read()) == ["widgetry.py"]


@pytest.mark.parametrize(
    ("source", "kind", "words"),
    [
        (
            "from widgetry import make_widgit",
            "unknown-name",
            "in widgetry 1.0. Nearest real names: widgetry.make_widget",
        ),
        ("from widgetry import DEFAULTS", "unknown-name", "names: widgetry.deep.parts.DEFAULTS"),
        ("from widgetry.server.fastrpc import FastRPC", "unknown-name", "names: widgetry.server.RPCServer"),
        ("import widgetry.servre", "unknown-name", "names: widgetry.server"),
        ("import widgetry as w; w.mkae_widget().size", "unknown-name", "names: widgetry.make_widget"),
        ("import widgetry.plots", "unimportable", "not_there"),
        ("import gadgetry", "missing", "not installed"),
        ("import crashing", "unimportable", "status 9"),
    ],
)
async def test_a_wrong_name_comes_back_with_real_ones(stocked, source, kind, words):
    (problem,) = await confirm(stocked, {"a.py": f"\n{source}\nimport widgetry.server".encode()})
    assert (problem.path, problem.line, problem.kind) == ("a.py", 2, kind)
    assert words in problem.message


@pytest.mark.parametrize(
    "source",
    [
        "try:\n from widgetry import nope\nexcept ImportError:\n pass",
        "import widgetry\nif hasattr(widgetry, 'nope'): widgetry.nope()",
        "import widgetry\ntry:\n widgetry.nope\nexcept AttributeError:\n pass",
        "import widgetry\nwidgetry.nope = 1\nprint(widgetry.nope)",
        "import widgetry\ndef f(widgetry): return widgetry.nope",
        "from __future__ import annotations\nimport widgetry\ndef f(x: widgetry.Nope): ...",
    ],
)
async def test_code_that_copes_without_a_name_is_not_blamed(stocked, source):
    assert await confirm(stocked, {"a.py": source.encode()}) == ()


async def test_without_third_party_imports_the_container_is_not_used():
    assert await confirm(None, {"a.py": b"import os, b, later, pytest", "b.py": b""}, local=["later"]) == ()


@pytest.mark.parametrize(
    ("dotted", "words"),
    [
        ("widgetry", "def make_widget(size: int = 1)  # Make one."),
        ("widgetry.server.RPCServer", "async def run(self, port=80)  # Listen."),
        ("widgetry.server.RPCServer.run", "(self, port=80)  # widgetry 1.0\nListen."),
        ("widgetry.RPCServer", "Nearest real names: widgetry.server.RPCServer"),
        ("widgetry.huge", "2000 names"),
        ("gadgetry", "not installed"),
        ("os; print(1)", "not a dotted name"),
    ],
)
async def test_signatures_are_real_and_short(stocked, dotted, words):
    text = await signatures(stocked, dotted)
    assert words in text
    assert len(text) <= 6000
