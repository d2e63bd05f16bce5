import pytest

from roles.core.events import Briefed, Replied, Returned, Told
from roles.core.log import Log, read
from roles.core.model import Reply, Usage
from roles.core.session import Session

BRIEFED = Briefed(instructions="Work.", tools=())


def replied(*ids, tokens=0, **fields):
    calls = [{"id": id_, "function": {"name": "shell", "arguments": "{}"}} for id_ in ids]
    return Replied(reply=Reply(message={"role": "assistant", "tool_calls": calls} | fields, usage=Usage(input=tokens)))


def returned(id_):
    return Returned(call_id=id_, caption="shell", text="ok", ok=True)


def outline(session):
    return [message.get("tool_call_id") or message["role"] for message in session.request().messages]


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "events.jsonl")


def test_calls_that_a_kill_left_open_get_one_result_each(log):
    history = [BRIEFED, Told(text="Go."), replied("a", "b", "c"), returned("b")]
    assert outline(Session("x", log, history)) == ["system", "user", "assistant", "b", "a", "c"]
    Session("x", log, [*history, *read(log.path)])
    assert [(event.call_id, event.ok) for event in read(log.path)] == [("a", False), ("c", False)]


def test_results_follow_their_calls_at_once_and_strays_are_left_out(log):
    history = [BRIEFED, replied("a", "b"), returned("a"), Told(text="News."), *map(returned, "bbz")]
    assert outline(Session("x", log, history)) == ["system", "assistant", "a", "b", "user"]


@pytest.mark.parametrize(("instructions", "stays"), [("Work.", True), ("Work, with a new memory.", False)])
def test_signed_thinking_outlives_a_resume_only_under_the_same_briefing(log, instructions, stays):
    signed = {"thinking_blocks": [{"signature": "s"}]}
    session = Session("x", log, [BRIEFED, replied(**signed, provider_specific_fields=signed, reasoning_content="Hm.")])
    session.record(Briefed(instructions=instructions, tools=()))
    assert ("signature" in str(session.request().messages)) == stays
    assert session.request().messages[1]["reasoning_content"] == "Hm."


@pytest.mark.parametrize(("tokens", "ratio"), [(0, 4), (3000, 2), (1, 8)])
def test_the_estimate_follows_the_providers_count_within_reason(log, tokens, ratio):
    session = Session("x", log, [BRIEFED, Told(text="語" * 2000), replied(tokens=tokens)])
    assert session.bytes_per_token == pytest.approx(ratio, rel=0.02)
