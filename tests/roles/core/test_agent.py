import asyncio

import pytest
from pydantic import BaseModel

from roles.core.budget import Budget, OutOfBudget
from roles.core.capability import Capability
from roles.core.model import Stalled
from roles.core.session import INTERRUPTED
from roles.core.tool import Effect, Tool
from tests.support.llm import Say, calls, writes

A, B = calls(("list_files", {})), calls(("search_files", {"text": "x"}))


class Wait(BaseModel):
    """Wait."""


class Waiting(Capability):
    def __init__(self):
        self.began = asyncio.Event()

    def tools(self):
        return [Tool("wait", Wait, Effect.READ, self.wait)]

    async def wait(self, _):
        self.began.set()
        await asyncio.Future()


async def test_one_reply_can_write_and_finish(rig):
    await rig.run(calls(("finish", {}), ("write_file", {"path": "a.txt", "content": "x"})))
    assert len(rig.requests) == 1
    assert [result.caption for result in rig.results] == ["write_file a.txt", "finish"]


async def test_a_finish_beside_a_failed_call_does_not_count(rig):
    await rig.run(calls(("nonsense", {}), ("finish", {})), writes({}))
    assert [result.ok for result in rig.results] == [False, False, True]
    assert "read_file" in rig.results[0].text


async def test_an_objection_sends_the_agent_back_to_work(rig):
    class Demanding(Capability):
        async def before_finishing(self, answer):
            return [] if (rig.root / "a.txt").exists() else ["Write a.txt."]

    await rig.run(writes({}), writes({"a.txt": "x"}), extra=[Demanding()])
    assert "Write a.txt." in rig.results[0].text
    assert rig.results[-1].ok


async def test_tools_beyond_the_grants_are_neither_offered_nor_run(rig):
    await rig.run(writes({"a.txt": "x"}), writes({}), writable=())
    assert "write_file" not in [tool["function"]["name"] for tool in rig.requests[0]["tools"]]
    assert not any(rig.root.iterdir())


async def test_each_request_extends_the_one_before(rig):
    agent = await rig.agent()
    rig.server.script(engineer=[A, Say(), writes({}), B, writes({})])
    await agent.run("First.")
    await agent.run("Second.")
    assert len(rig.requests) == 5
    for earlier, later in zip(rig.requests, rig.requests[1:], strict=False):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]


@pytest.mark.parametrize(("replies", "warned_after", "steps"), [([A] * 9, 3, 5), ([A, B] * 9, 4, 6)])
async def test_going_in_circles_brings_a_warning_and_then_an_end(rig, replies, warned_after, steps):
    with pytest.raises(Stalled, match="repeating"):
        await rig.run(*replies)
    warned = ["repeating yourself" in str(request) for request in rig.requests]
    assert (warned.index(True), len(warned)) == (warned_after, steps)


async def test_the_same_call_between_changes_is_not_a_circle(rig):
    edits = [calls(("write_file", {"path": "a.txt", "content": str(number)})) for number in range(6)]
    await rig.run(*(reply for edit in edits for reply in (edit, A)))
    assert "repeating yourself" not in rig.server.seen_by("engineer")


async def test_an_interrupted_turn_leaves_a_history_that_can_go_on(rig):
    waiting = Waiting()
    agent = await rig.agent(extra=[waiting])
    rig.server.script(engineer=[calls(("wait", {}), ("list_files", {})), writes({})])
    turn = asyncio.create_task(agent.run("Work."))
    await waiting.began.wait()
    turn.cancel()
    await asyncio.wait([turn])
    await agent.run("Go on.")
    assert [result.text for result in rig.results] == [INTERRUPTED, INTERRUPTED, "Accepted."]


async def test_the_deadline_cuts_a_step_short(rig):
    await rig.agent()  # the clock starts after litellm has loaded
    rig.budget = Budget(minutes=0.02)
    with pytest.raises(OutOfBudget, match="minutes"):
        await rig.run(calls(("wait", {})), extra=[Waiting()])


async def test_money_is_checked_before_each_call(rig):
    rig.budget = Budget(dollars=0.01)
    with pytest.raises(OutOfBudget, match=r"\$0.01"):
        await rig.run(Say(calls=A.calls, prompt_tokens=5000), model="openai/gpt-6.2-sol")
    assert len(rig.requests) == 1
