import asyncio
import json
import os
import subprocess
import sys
import traceback

import pytest
from aiogram import methods
from aiogram.types import Document

from pipeline.channels.telegram import api, config, outbox
from pipeline.errors import EXPECTED, BadInput
from tests.support.telegram import HANG_UP, PROXY_PAGE, SECRET, Refusal


async def test_each_user_gets_the_text_as_plain_text_in_pieces(telegram):
    text = "<b>*bold*</b> http://example.com/?secret " + "😀" * 3000
    await outbox.notify(text)
    for user in (11, 22):
        assert "".join(each.text for each in telegram.sent if each.chat == user) == text
    for message in telegram.sent:
        assert "parse_mode" not in message.form
        assert json.loads(message.form["link_preview_options"])["is_disabled"]
    assert not telegram.calls["getUpdates"]


async def test_a_429_and_a_lost_connection_are_waited_out(telegram, monkeypatch):
    pauses = []
    monkeypatch.setattr("asyncio.sleep", lambda seconds, real=asyncio.sleep: pauses.append(seconds) or real(0))
    telegram.faults["sendMessage"] += [Refusal(429, "Too Many Requests", retry_after=17), HANG_UP, PROXY_PAGE]
    await outbox.notify("Hello.")
    assert [(each.chat, each.text) for each in telegram.sent] == [(11, "Hello."), (22, "Hello.")]
    assert pauses[:3] == [17, 1, 2]


async def test_one_user_out_of_reach_does_not_cost_the_others_their_message(telegram):
    telegram.blocked_by.add(11)
    await outbox.notify("Hello.")
    assert [each.chat for each in telegram.sent] == [22]
    telegram.blocked_by.add(22)
    with pytest.raises(EXPECTED, match=r"User 11 was not reached.*blocked"):
        await outbox.notify("Hello.")


async def test_a_wrong_token_is_bad_input(telegram):
    os.environ["TELEGRAM_BOT_TOKEN"] = "1:wrong"
    with pytest.raises(BadInput, match="does not accept"):
        await outbox.notify("Hello.")


async def test_no_error_holds_the_token(telegram, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    monkeypatch.setattr(api, "PATIENCE", 0)
    failures = []
    async with api.connect(config.load()) as bot:
        for fault in (HANG_UP, PROXY_PAGE, Refusal(400, "No such {url}"), Refusal(500, "Lost {url}")):
            telegram.faults["getMe"].append(fault)
            telegram.faults["file"] += [fault, fault]  # aiohttp itself repeats a GET that was cut off
            for request in (bot.call(methods.GetMe(), 0), bot.download(Document(file_id="a", file_unique_id="a"))):
                with pytest.raises(api.TelegramError) as caught:
                    await request
                failures.append(caught.value)
    assert all(failure.__context__ is None for failure in failures)
    assert SECRET not in "".join(line for each in failures for line in traceback.format_exception(each)) + caplog.text


def test_aiogram_is_loaded_only_to_send():
    code = "import sys; from pipeline.channels.telegram import outbox; outbox.is_configured(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "aiogram" not in modules
