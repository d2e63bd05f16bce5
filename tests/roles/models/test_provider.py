import json

import pytest

from pipeline.casting import DEFAULT_MODELS
from roles.core import log
from roles.core.budget import Budget, OutOfBudget
from roles.core.events import Replied
from roles.core.model import ProviderError, Stalled
from roles.models import provider
from roles.models.provider import ModelOptions, Provider
from tests.support.llm import Refuse, Say, calls, writes

PROTOCOLS = ["openai/gpt-6.2-sol", "openai/responses/gpt-6.2-sol", "anthropic/claude-sonnet-5-5"]
LIST = ("list_files", {})


@pytest.mark.parametrize("model", [*PROTOCOLS, "ollama/qwen3"])
async def test_calls_and_their_results_go_round(rig, model):
    await rig.run(calls(("write_file", {"path": "a.txt", "content": "héllo"}), LIST), writes({}), model=model)
    assert (rig.root / "a.txt").read_text() == "héllo"
    assert "Saved a.txt." in rig.server.seen_by("engineer")


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_cost_follows_the_listed_price(rig, model):
    await rig.run(Say("Done.", prompt_tokens=1000), model=model)
    assert rig.budget.spent.cost == pytest.approx((1000 * 2 + 100 * 10) / 1e6)


@pytest.mark.parametrize("model", PROTOCOLS)
@pytest.mark.parametrize("arguments", ['{"path": "b.txt", "content": "cut he', '{"path": "b.txt", "content": "x"}'])
async def test_the_last_call_of_a_cut_reply_never_runs(rig, model, arguments):
    cut = Say(calls=[("write_file", {"path": "a.txt", "content": "whole"}), ("write_file", arguments)], cut_off=True)
    await rig.run(cut, writes({}), model=model)
    assert [path.name for path in rig.root.iterdir()] == ["a.txt"]
    assert "smaller pieces" in rig.server.seen_by("engineer")


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_broken_arguments_get_an_error_and_do_not_poison_the_history(rig, model):
    await rig.run(calls(("write_file", '{"path": "a')), writes({"a.txt": "fine"}), model=model)
    assert "Invalid JSON" in rig.results[0].text
    assert (rig.root / "a.txt").read_text() == "fine"


@pytest.mark.parametrize("thinking", ["Let me see.", ""])
async def test_reasoning_content_is_sent_back(rig, thinking):
    await rig.run(Say(calls=[LIST], thinking=thinking), model="deepseek/deepseek-v4-pro")
    assert rig.requests[1]["messages"][2]["reasoning_content"] == thinking


async def test_signed_thinking_is_sent_back_and_stored(rig):
    await rig.run(Say(calls=[LIST], thinking="Let me see."), model="anthropic/claude-sonnet-5-5")
    block = {"type": "thinking", "thinking": "Let me see.", "signature": "signed"}
    assert rig.requests[1]["messages"][1]["content"][0] == block
    stored = next(event for event in log.read(rig.log.path) if isinstance(event, Replied))
    assert stored.reply.message["thinking_blocks"] == [block]


async def test_encrypted_reasoning_is_sent_back(rig):
    await rig.run(Say(calls=[LIST], thinking="sealed"), model="openai/responses/gpt-6.2-sol")
    assert [item["encrypted_content"] for item in rig.requests[1]["input"] if item["type"] == "reasoning"] == ["sealed"]


async def test_only_claude_gets_cache_marks(rig):
    await rig.run(model="anthropic/claude-sonnet-5-5")
    await rig.run(model="openai/claude-behind-a-proxy")
    assert [json.dumps(request).count("cache_control") for request in rig.requests] == [2, 0]


async def test_max_tokens_is_clamped_to_the_models_limit(rig):
    await rig.run(model="openai/gpt-4o")
    assert rig.requests[0].get("max_tokens", rig.requests[0].get("max_completion_tokens")) == 16_384


async def test_a_limit_that_no_list_knows_is_found(rig):
    await rig.run(Refuse(400, "max_tokens is too large: 64000"), Refuse(400, "max_tokens is too large: 32000"))
    assert [request["max_tokens"] for request in rig.requests] == [64_000, 32_000, 16_000]


async def test_ollama_gets_a_context_size_and_a_cut_prompt_is_noticed(rig):
    await rig.run(Say("Done.", prompt_tokens=4096), task="word " * 10_000, model="ollama/qwen3")
    assert rig.server.paths == {"/api/chat"}
    options = rig.requests[0]["options"]
    assert options["num_ctx"] == 32_768
    assert options["num_predict"] < 32_768 - 10_000
    assert "may be cutting prompts" in rig.notes[0]


async def test_a_prompt_beyond_the_context_is_not_sent(rig):
    with pytest.raises(Stalled, match="--context-size"):
        await rig.run(task="word " * 10_000, model="ollama/qwen3", context_size=4096)
    assert not rig.requests


async def test_an_unlisted_model_has_an_unknown_cost_and_still_meets_the_token_cap(rig):
    rig.budget = Budget(dollars=1, tokens=1000)
    with pytest.raises(OutOfBudget, match="1,000 tokens"):
        await rig.run(Say(calls=[LIST], prompt_tokens=900), model="openai/my-local-model")
    assert rig.budget.spent.price == "unknown"
    assert len(rig.requests) == 1


async def test_a_price_can_be_given(rig):
    await rig.run(Say("Done.", prompt_tokens=1000), model="openai/my-local-model", price=(1, 20))
    assert rig.budget.spent.cost == pytest.approx(0.003)


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_rate_limits_are_retried_once_each_and_in_sight(rig, model):
    await rig.run(Refuse(429, "Slow down", {"retry-after": "0"}), Refuse(429), Say("Done."), model=model)
    assert len(rig.requests) == 3
    assert "Trying again in 0 s (1 of 4)" in rig.notes[0]


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_a_stream_that_breaks_is_asked_for_again(rig, model):
    await rig.run(Say("Here is the file.", hang_up=True), writes({"a.txt": "whole"}), model=model)
    assert (rig.root / "a.txt").read_text() == "whole"
    assert len(rig.requests) == 2


async def test_a_silent_server_is_given_up_on(rig, monkeypatch):
    monkeypatch.setattr(provider, "SILENCE_S", 0.5)
    await rig.run(Say("Late.", delay=3), writes({"a.txt": "in time"}))
    assert (rig.root / "a.txt").exists()


async def test_retries_are_bounded(rig):
    with pytest.raises(ProviderError, match="try again later"):
        await rig.run(*[Refuse(503)] * 9)
    assert len(rig.requests) == provider.TRIES


async def test_a_spent_quota_is_not_retried(rig):
    with pytest.raises(ProviderError, match="Add credit"):
        await rig.run(Refuse(429, "You exceeded your current quota"))
    assert len(rig.requests) == 1


async def test_a_rejected_key_is_named_but_not_shown(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-to-be-shown")
    with pytest.raises(ProviderError, match="Check the provider's API key") as raised:
        await rig.run(Refuse(401, "Incorrect key sk-not-to-be-shown"))
    assert "sk-not" not in str(raised.value)


@pytest.mark.parametrize(("name", "fix"), [("openai/gpt-6.2-sol", "OPENAI_API_KEY"), ("nonsense", "provider first")])
async def test_key_and_name_are_checked_before_any_call(rig, name, fix):
    with pytest.raises(ProviderError, match=fix):
        await Provider.open(name, ModelOptions(), print)


@pytest.mark.parametrize("name", DEFAULT_MODELS.values())
async def test_default_models_are_listed_and_current(rig, name):
    await rig.agent(name)
    import litellm

    assert name in litellm.model_cost or name.partition("/")[2] in litellm.model_cost
    assert not rig.notes


async def test_a_listed_model_behind_another_providers_gateway_has_an_unknown_cost(rig):
    await rig.run(model="openai/claude-sonnet-5-5")
    assert rig.budget.spent.price == "unknown"


async def test_a_lone_surrogate_or_an_illegal_name_does_not_poison_the_history(rig):
    await rig.run(calls(("functions.a b", {})), task="caf\udce9")
    _, task, reply, _ = rig.requests[1]["messages"]
    assert (task["content"], reply["tool_calls"][0]["function"]["name"]) == ("caf?", "functions_a_b")


async def test_a_complaint_about_one_schema_does_not_switch_tools_off(rig):
    with pytest.raises(ProviderError, match="Invalid schema"):
        await rig.run(Refuse(400, "Invalid schema for function 'a': 'format' is not supported"))
