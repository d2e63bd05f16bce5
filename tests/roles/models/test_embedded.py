"""The real engine, on the smallest model of the default one's family."""

import json

import pytest

from roles.core.model import ProviderError, Request, message
from roles.models.embedded import Embedded, bounded

ASK = [message("user", "Count from one to fifty, one number a line.")]


async def test_a_model_is_fetched_constrained_cut_off_and_stopped_early():
    model = await Embedded.open("local/HuggingFaceTB/SmolLM2-135M-Instruct", 24, print)
    schema = {"type": "object", "properties": {"n": {"enum": [7]}}, "required": ["n"], "additionalProperties": False}
    assert json.loads((await model.complete(Request("a", ASK, schema=schema))).text) == {"n": 7}

    heard = []
    endless = {"type": "string", "minLength": 2000}
    reply = await model.complete(Request("a", ASK, schema=endless, on_text=lambda text, _: heard.append(text)))
    assert (reply.cut_off, reply.usage.cost, "".join(heard)) == (True, 0, reply.text)

    early = await model.complete(Request("a", ASK, schema=endless, is_enough=lambda text: len(text) > 1))
    assert early.usage.output < reply.usage.output


async def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ProviderError, match=f"Cannot load the model in {tmp_path}"):
        await Embedded.open(f"local/{tmp_path}", 10, print)


def test_no_text_or_list_in_an_answer_can_go_on_without_end():
    texts = {"type": "array", "items": {"type": "string"}, "maxItems": 60}
    fields = bounded({"type": "object", "properties": {"many": texts, "few": texts | {"maxItems": 3}}})["properties"]
    assert [(each["maxItems"], each["items"]["maxLength"]) for each in fields.values()] == [(5, 200), (3, 200)]
