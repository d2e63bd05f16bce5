from roles.capabilities.names import Names
from roles.workshop import Desk
from sandbox.workspace import Workspace


async def check(tmp_path, source):
    (tmp_path / "a.py").write_text(source)
    objections = await Names(Desk(None, Workspace(tmp_path)), {"add": "calc"}).before_finishing(None)
    return objections, (tmp_path / "a.py").read_text()


async def test_forgotten_imports_are_added_below_the_header(tmp_path):
    header, body = '"""Doc."""\nfrom __future__ import annotations\n', "x: List = add(math.pi)\n"
    added = "import math\nfrom calc import add\nfrom typing import List\n"
    assert await check(tmp_path, header + body) == ([], header + added + body)


async def test_a_name_that_could_mean_several_things_is_reported(tmp_path):
    source = "x = datetime.now()\ny = random()\nz = nonsense\n"
    objections, text = await check(tmp_path, source)
    assert [objection.split("`")[1] for objection in objections] == ["datetime", "random", "nonsense"]
    assert text == source
