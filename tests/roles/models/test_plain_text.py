import json

import pytest
from pydantic import BaseModel, Field

from roles.core.model import Stalled
from roles.models.prose import fenced_files
from tests.support.llm import Refuse, Say, calls


class Plan(BaseModel):
    """Hand in the plan."""

    name: str
    files: list[str] = Field(description="what to write")


async def test_a_call_written_as_text_is_run_under_the_usual_grants(rig):
    def written(path):
        return Say(json.dumps({"name": "write_file", "arguments": {"path": path, "content": "x"}}))

    await rig.run(written("mine/a.txt"), written("theirs/a.txt"), writable=("mine/*",))
    assert [path.name for path in rig.root.iterdir()] == ["mine"]
    assert "may not write theirs/a.txt" in rig.results[1].text


async def test_a_model_that_refuses_tools_goes_on_with_fenced_files(rig):
    broken = Say("pkg/a.py\n```python\nx = (\n```\n")
    await rig.run(Refuse(400, "smol does not support tools"), broken, Say("**pkg/a.py**\n```python\nx = 1\n```"))
    assert (rig.root / "pkg/a.py").read_text() == "x = 1\n"
    last = rig.requests[-1]
    assert "tools" not in last
    assert [message["role"] for message in last["messages"]] == ["system", "user", "assistant", "user"]
    assert "not valid Python" in last["messages"][-1]["content"]


async def test_a_fence_without_a_path_is_the_file_that_was_asked_for(rig):
    reply = Say("Here:\n```python\nx = 1\n```\nUse it so:\n```python\nprint(x)\n```")
    await rig.run(reply, task="See other.py.\nWrite pkg/a.py.", has_tools=False)
    assert (rig.root / "pkg/a.py").read_text() == "x = 1\n"


async def test_a_fence_that_was_cut_off_is_not_written(rig):
    await rig.run(Say("a.py\n```\nx = 1\n```\nb.py\n```\ny = 2\n", cut_off=True), has_tools=False)
    assert [path.name for path in rig.root.iterdir()] == ["a.py"]
    assert "cut off" in rig.server.seen_by("engineer")


async def test_an_answer_is_constrained_by_its_schema(rig):
    plan = await rig.run(Say('{"name": "a", "files": []}'), answer=Plan, writable=(), has_tools=False)
    assert plan == Plan(name="a", files=[])
    assert rig.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["name", "files"]
    assert "- files: what to write" in rig.requests[0]["messages"][0]["content"]


async def test_an_answer_after_a_preamble_is_found_and_a_missing_key_is_named(rig):
    first = 'Sure! Here {is} the plan:\n```json\n{"name": "a"}\n```'
    plan = await rig.run(Say(first), Say('{"name": "a", "files": ["a.py"]}'), answer=Plan, writable=())
    assert plan.files == ["a.py"]
    assert "files: Field required" in rig.results[0].text
    assert json.dumps(first) in rig.log.path.read_text()


async def test_asking_again_is_bounded(rig):
    with pytest.raises(Stalled, match="files: Field required"):
        await rig.run(*(Say(f'{{"name": "a{number}"}}') for number in range(9)), answer=Plan, writable=())
    assert len(rig.requests) == 4


async def test_a_draft_in_a_think_block_is_ignored(rig):
    reply = Say('<think>{"name": "draft", "files": []}</think>\n{"name": "real", "files": ["<think>x</think>"]}')
    assert await rig.run(reply, answer=Plan, writable=()) == Plan(name="real", files=["<think>x</think>"])


@pytest.mark.parametrize(
    "text",
    [
        "pkg/a.py\n```python\nx = 1\n```",
        "### `pkg/a.py`:\r\n\r\n```\r\nx = 1\r\n```\r\n",
        "```python pkg/a.py\nx = 1\n```",
        "```python\n# pkg/a.py\n\nx = 1\n```",
        "Here is pkg/a.py:\n```py\nx = 1\n```\nRun pkg/a.py with:\n```bash\npython pkg/a.py\n```",
    ],
)
def test_the_usual_ways_to_label_a_fence(text):
    assert fenced_files(text) == [("pkg/a.py", "x = 1\n")]


def test_a_longer_fence_can_hold_shorter_ones():
    assert fenced_files("pkg/a.md\n````\n```\nx\n```\n````") == [("pkg/a.md", "```\nx\n```\n")]


@pytest.mark.parametrize(
    "remark",
    [
        'Do not run {"name": "write_file", "arguments": {"path": "a.py", "content": ""}}',
        "The bug in a.py:\n```\ny = 2\n```",
    ],
)
async def test_what_a_model_with_tools_only_quotes_is_not_run(rig, remark):
    await rig.run(calls(("write_file", {"path": "a.py", "content": "x = 1\n"})), Say(remark))
    assert (rig.root / "a.py").read_text() == "x = 1\n"
