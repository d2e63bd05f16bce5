import asyncio
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from roles.capabilities.compaction import Compaction
from roles.core.agent import Agent
from roles.core.budget import Budget, OutOfBudget
from roles.core.capability import Capability
from roles.core.events import Cleared, Kept, Noted, Replied, Summarized
from roles.core.log import Log, read
from roles.core.model import Stalled
from roles.core.role import Prose, Role
from roles.core.tool import Effect, Tool
from roles.models.replay import Replay
from tests.support.llm import Refuse, Say, calls
from tests.support.long_turn import TASK, WINDOW, Worker, long_turn

FINISH = calls(("finish", {}))
RULE = "Never touch vendor/."
SMALL = {"context_size": 8192}


class Emit(BaseModel):
    """Emit."""

    text: str
    times: int = 1


class Emitter(Capability):
    def tools(self):
        return [Tool("emit", Emit, Effect.READ, self.emit)]

    async def emit(self, call):
        if call.text == "hang":
            raise asyncio.CancelledError
        return call.text * call.times


def emit(text, times=1, **more):
    return Say(calls=[("emit", {"text": text, "times": times})], **more)


def chatter(count, **more):
    """Steps whose bulk is in the calls, so that clearing their results is not enough."""
    return [emit(f"step {number} " * 250, 0, **more) for number in range(count)]


def read_output(**arguments):
    return lambda body: calls(("read_output", {"id": re.search(r"id (\w{8})", json.dumps(body))[1]} | arguments))


def of(kind, rig):
    return [event for event in rig.events if isinstance(event, kind)]


@pytest.fixture
def extra(tmp_path):
    return [Emitter(), Compaction(tmp_path / "outputs")]


async def test_a_long_turn_on_a_small_window_keeps_its_task_and_every_request_valid(tmp_path):
    worker = Worker(steps=500)
    events = await long_turn(worker, tmp_path)
    assert (worker.taken, worker.faults) == (500, [])
    assert worker.largest <= WINDOW
    assert {Cleared, Summarized} <= {type(event) for event in events}
    assert sum(isinstance(event, Summarized) for event in events) < 100
    assert TASK in [getattr(event, "text", "") for event in read(tmp_path / "events.jsonl")]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(seed=st.integers(), window=st.sampled_from([4096, 8192, 32_768]), bytes_per_token=st.sampled_from([2, 3, 5]))
def test_no_cut_parts_a_call_from_its_result(tmp_path_factory, seed, window, bytes_per_token):
    worker = Worker(steps=40, seed=seed, window=window, bytes_per_token=bytes_per_token)
    asyncio.run(long_turn(worker, tmp_path_factory.mktemp("turn")))
    assert (worker.taken, worker.faults) == (40, [])


async def test_a_huge_result_goes_to_a_file_that_can_be_read_and_searched(rig, extra, tmp_path):
    lines = [f"line {number}" for number in range(1, 200_001)]
    lines[120_000] = "x" * 296 + "Needle" + "x" * 900  # across a fold
    extra[0].emit = lambda _: asyncio.sleep(0, "\n".join(lines))
    await rig.run(emit(""), read_output(text="needle"), read_output(first_line=70), FINISH, extra=extra, **SMALL)
    preview, found, page, _ = (result.text for result in rig.results)
    assert len(preview) <= 4096
    assert "line 1\n" in preview
    assert preview.endswith("line 200000")
    assert found == f"120001: {'x' * 296}Need"
    shown = page.splitlines()
    assert shown[:-1] == lines[69 : 68 + len(shown)]
    assert shown[-1] == f"[Go on with first_line {69 + len(shown)}.]"
    assert [path.read_text() for path in (tmp_path / "outputs").iterdir()] == ["\n".join(lines)]
    assert not list(rig.root.iterdir())


async def test_only_results_can_be_read_as_output(rig, extra):
    await rig.run(calls(("read_output", {"id": "../events"}), ("read_output", {"id": "0" * 8})), FINISH, extra=extra)
    assert "Invalid arguments" in rig.results[0].text
    assert rig.results[1].text == "No result has the id 00000000."


async def test_the_same_long_result_still_counts_as_repetition(rig, extra):
    with pytest.raises(Stalled, match="repeating"):
        await rig.run(*[emit("long ", 9000)] * 6, FINISH, extra=extra)


@pytest.mark.parametrize("times", [1000, 9000], ids=["whole", "cut"])
async def test_old_results_are_cleared_before_any_summary_is_paid_for_and_stay_readable(rig, extra, times):
    steps = [emit(f"{number}\n", times) for number in range(9)]
    await rig.run(*steps, read_output(first_line=times), FINISH, extra=extra, **SMALL)
    assert of(Cleared, rig)
    assert not rig.server.requests["other"]
    assert "8\n8\n8" in rig.server.seen_by("engineer")
    assert rig.results[-2].text == "0"


@pytest.mark.parametrize("window", [8192, 1_000_000])
async def test_a_short_turn_is_left_alone(rig, extra, window):
    await rig.run(emit("a", 3000), emit("b", 3000), FINISH, extra=extra, context_size=window)
    first, second, third = (request["messages"] for request in rig.requests)
    assert (third[: len(second)], second[: len(first)]) == (second, first)
    assert not rig.server.requests["other"]


async def test_rules_failures_and_reminders_outlive_a_summary_that_omits_them(rig, extra):
    agent = await rig.agent(extra=extra, **SMALL)
    agent.session.record(Kept(key="todos", value=[], reminder="To do: ship it."))
    rig.server.script(engineer=[FINISH, FINISH, *chatter(25), FINISH], other=[Say("Some work was done.")] * 9)
    for task in ("Build the parser.", RULE, "test_empty fails."):
        await agent.run(task)
    seen = rig.server.seen_by("engineer")
    assert len(of(Summarized, rig)) >= 2
    for text in ("You are the engineer.", "Build the parser.", RULE, "test_empty fails.", "To do:", "Some work was"):
        assert seen.count(text) == 1
    assert "step 0 " not in seen
    assert "Some work was done." in rig.server.seen_by("other")
    assert rig.budget.spent.tokens == sum(event.reply.usage.tokens for event in of(Replied, rig))
    assert rig.budget.spent.output == 100 * (len(rig.requests) + len(rig.server.requests["other"]))


@pytest.mark.parametrize("summary", [Refuse(400), Say(""), Say("Half a", cut_off=True), Say("<think>Hm")])
async def test_a_list_of_the_calls_stands_in_for_a_summary_that_fails(rig, extra, summary):
    rig.server.script(other=[Say("First notes."), summary])
    write = calls(("write_file", {"path": "kept.txt", "content": "x"}))
    await rig.run(*chatter(12), write, *chatter(8), FINISH, task=RULE, extra=extra, **SMALL)
    for text in (RULE, "First notes.", "- write_file kept.txt"):
        assert text in rig.server.seen_by("engineer")
    assert "incomplete" in of(Noted, rig)[0].text


async def test_a_summary_that_rambles_is_cut_to_size(rig, extra):
    rig.server.script(other=[Say("ramble " * 9000)])
    await rig.run(*chatter(13), FINISH, extra=extra, **SMALL)
    assert [len(event.text) < 3000 for event in of(Summarized, rig)] == [True]


async def test_a_summary_that_spends_the_budget_is_the_last_call(rig, extra):
    rig.budget = Budget(tokens=1_000_000)
    rig.server.script(other=[Say("Notes.", prompt_tokens=1_000_000)])
    with pytest.raises(OutOfBudget):
        await rig.run(*chatter(20), FINISH, extra=extra, **SMALL)
    assert isinstance(rig.events[-1], Summarized)


@pytest.mark.parametrize(("words", "summaries"), [(4700, 3), (9000, 0)])
async def test_instructions_that_leave_no_room_are_named(rig, extra, words, summaries):
    extra[0].instructions = lambda: "word " * words
    with pytest.raises(Stalled, match=r"8,192 tokens .* instructions and tools take about [\d,]{5}"):
        await rig.run(*chatter(30), FINISH, extra=extra, **SMALL)
    assert len(rig.server.requests["other"]) == summaries


async def test_a_message_too_long_for_the_window_does_not_block_the_next(rig, extra):
    agent = await rig.agent(answer=Prose, extra=extra, **SMALL)
    with pytest.raises(Stalled, match="the user's messages take about 12,5"):
        await agent.run("word " * 10_000)
    rig.server.script(engineer=[Say("Hello.")])
    assert (await agent.run("Hi.")).text == "Hello."


async def test_an_overflow_that_the_provider_reports_is_compacted_away(rig, extra):
    overflow = Refuse(400, "This model's maximum context length is 8192 tokens.")
    await rig.run(*chatter(14), overflow, FINISH, task=RULE, extra=extra)
    *_, refused, accepted = (len(json.dumps(request)) for request in rig.requests)
    assert accepted < 0.7 * refused
    assert RULE in rig.server.seen_by("engineer")


async def test_an_overflow_with_nothing_to_remove_ends_the_turn(rig, extra):
    with pytest.raises(Stalled, match="instructions and tools"):
        await rig.run(Refuse(400, "This model's maximum context length is 100 tokens."), extra=extra)
    assert len(rig.requests) == 1


@pytest.mark.parametrize("steps", [chatter(13, thinking="Hm."), [emit(c, 3000, thinking="Hm.") for c in "abcdefghi"]])
async def test_signed_thinking_goes_when_history_is_edited(rig, extra, steps):
    await rig.run(*steps, FINISH, model="anthropic/claude-sonnet-5-5", extra=extra, **SMALL)
    counts = [json.dumps(request).count('"signature"') for request in rig.requests]
    edit = counts.index(0, 1)
    assert counts == [*range(edit), *range(len(counts) - edit)]
    assert len(of(Cleared | Summarized, rig)) == 1


async def test_reasoning_that_must_be_sent_back_stays(rig, extra):
    await rig.run(*chatter(13, thinking="Hm."), FINISH, model="deepseek/deepseek-v4-pro", extra=extra, **SMALL)
    assert of(Summarized, rig)
    assert {each.get("reasoning_content") for each in rig.requests[-1]["messages"] if "tool_calls" in each} == {"Hm."}


async def test_a_model_without_tools_still_knows_which_file_is_wanted(rig, extra):
    broken = [Say(f"```python\n# {'try ' * 1500}\ndef f{number}(:\n```") for number in range(3)]
    rig.server.script(other=[Say("I also looked at other.py")] * 3)
    replies = (*broken, Say("```python\nx = 1\n```"))
    await rig.run(*replies, task="Write app.py.", has_tools=False, extra=extra, context_size=5000)
    assert of(Summarized, rig)
    assert {path.name: path.read_text() for path in rig.root.iterdir()} == {"app.py": "x = 1\n"}
    roles = [each["role"] for each in rig.requests[-1]["messages"][1:]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]


async def test_compacting_on_request_after_an_interrupted_call(rig, extra):
    agent = await rig.agent(answer=Prose, extra=extra, **SMALL)
    rig.server.script(engineer=[*chatter(3), emit("hang"), Say("Back.")], other=[Say("Notes.")])
    await agent.__aenter__()
    [command] = extra[1].commands()
    assert await command.run("") == "There is too little to summarize."
    with pytest.raises(asyncio.CancelledError):
        await agent.run(RULE)
    assert re.fullmatch(r"From about [\d,]+ tokens to \d+\.", await command.run("the step numbers"))
    assert "the step numbers" in rig.server.seen_by("other")
    assert (await agent.run("Go on.")).text == "Back."
    assert RULE in rig.server.seen_by("engineer")


async def test_a_resumed_session_sees_the_same_prompt(rig, extra, tmp_path):
    agent = await rig.agent(extra=extra, **SMALL)
    rig.server.script(engineer=[*(emit(letter, 3000) for letter in "abcdefghi"), *chatter(13), FINISH])
    await agent.run(RULE)
    assert of(Cleared, rig)
    assert of(Summarized, rig)
    history = [event for event in read(rig.log.path) if event.agent == "engineer"]
    resumed = Agent("engineer", agent.role, agent.model, Log(tmp_path / "other.jsonl"), Budget(), history=history)
    async with resumed:
        assert resumed.session.request().messages == agent.session.request().messages


async def test_a_run_that_compacted_can_be_replayed(rig, extra, tmp_path):
    agent = await rig.agent(extra=extra, **SMALL)
    rig.server.script(engineer=[emit("long\n", 2000), read_output(first_line=2000), *chatter(13), FINISH])
    await agent.run(RULE)
    assert of(Summarized, rig)
    role = Role("", agent.role.answer, [Emitter(), Compaction(tmp_path / "replayed")])
    again = Agent("engineer", role, Replay(read(rig.log.path)), Log(tmp_path / "replay.jsonl"), Budget())
    await again.run(RULE)
    results = [event for event in again.session.events if event.kind == "returned"]
    assert [result.text for result in results[1:]] == [result.text for result in rig.results[1:]]
