"""Chat, in a real browser and through its API."""

import asyncio
from pathlib import Path

import pytest
from playwright.async_api import expect

from pipeline import sessions
from tests.support.llm import Refuse, Say, calls
from tests.support.web import MARKUP, assert_inert, context_shown, never, request_in


@pytest.fixture(autouse=True)
def self_check(server, base):
    server.script(other=[calls(("finish", {"met": True}))] * 9)


def write(text):
    return calls(("write_file", {"path": "notes.txt", "content": text}))


async def say(page, text):
    await expect(page.get_by_role("button", name="Send")).to_be_visible()
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")
    await expect(page.locator(".feed .said").last).to_have_text(text)


async def until(api, id_, status):
    async with asyncio.timeout(120):
        while True:
            if (state := (await api.get(f"sessions/{id_}/from/0")).json())["status"] == status:
                return state
            await asyncio.sleep(0.05)


async def test_plan_refuse_approve_stop_and_come_back(visit, server):
    Path("notes.txt").write_text("mine\n")
    server.script(
        assistant=[
            *(write("early\n"), calls(("submit_plan", {"plan": f"Rewrite the notes. {MARKUP}"}))),
            *(write("spoilt\u202e\n"), write("better\n"), Say(f"Changed `notes.txt`. {MARKUP}")),
            *(write("unanswered\n"), Say("We were editing.")),
        ]
    )
    page = await visit("sessions")
    dialog = page.get_by_role("dialog")
    await say(page, "/plan")
    await expect(page.locator(".command")).to_contain_text("Plan mode is on")
    await say(page, "Change my notes.")

    await expect(dialog).to_contain_text(f"Rewrite the notes. {MARKUP}")
    await expect(page.locator('.call[data-status="fail"]')).to_contain_text("Plan mode is on")
    await expect(dialog.get_by_role("button")).to_have_text(["Refuse", "Allow once"])
    await assert_inert(page)
    await dialog.get_by_role("button", name="Allow once").click()

    await expect(dialog).to_contain_text("+spoilt\\u202e")  # spelt out, since it would turn the text round
    await page.reload()
    await expect(dialog.get_by_label("Why not")).to_be_focused()
    await page.keyboard.type("keep it polite\n")
    await expect(dialog).to_contain_text("+better")
    assert Path("notes.txt").read_text() == "mine\n"
    assert "The user says: keep it polite" in server.seen_by("assistant")
    await dialog.get_by_role("button", name="Allow once").click()
    await expect(page.locator(".prose")).to_have_text(f"Changed notes.txt. {MARKUP}")
    await assert_inert(page)

    await say(page, "Once more.")
    await expect(dialog).to_contain_text("+unanswered")
    await page.get_by_role("button", name="Stop").click()
    await expect(dialog).to_be_hidden()
    await page.get_by_role("button", name="Close").click()
    await expect(page.get_by_role("status")).to_have_text("closed")
    assert Path("notes.txt").read_text() == "better\n"

    await say(page, "Where were we?")
    await expect(page.locator(".prose").last).to_have_text("We were editing.")
    await expect(page.get_by_role("navigation")).to_contain_text("Change my notes.")
    assert len(server.requests["assistant"]) == 7
    for number, body in enumerate(server.requests["assistant"]):
        assert await context_shown(page, "assistant", number) == request_in(body)


async def test_an_answer_counts_only_for_its_own_question(api, server):
    server.script(assistant=[write("one\n"), write("two\n"), write("three\n"), Refuse(401, "Wrong key.")])
    id_ = (await api.post("sessions", json={"message": "Write."})).json()["id"]

    async def answer(question, scope):
        return await api.post(f"sessions/{id_}/answer", json={"question": question["id"], "scope": scope})

    first = (await until(api, id_, "asking"))["question"]
    assert "still at work" in (await api.post(f"sessions/{id_}", json={"message": "Hurry."})).text
    await answer(first, "no")
    second = (await until(api, id_, "asking"))["question"]
    assert (await answer(first, "once")).text == "That question is no longer open."
    assert not Path("notes.txt").exists()

    await answer(second, "session")
    state = await until(api, id_, "open")
    assert Path("notes.txt").read_text() == "three\n"
    assert "Wrong key." in state["steps"][-1]["text"]


async def test_a_reply_is_shown_while_it_is_written(visit, server):
    server.script(assistant=[Say("First half, second half.", hang_up=True), never])
    page = await visit("sessions")
    await say(page, "Speak.")
    await expect(page.locator(".draft .tail")).to_have_text("First half,")
    await page.get_by_role("button", name="Stop").click()
    await expect(page.get_by_role("status")).to_have_text("open")
    await expect(page.locator(".draft")).to_have_count(0)


async def test_a_chat_that_is_open_elsewhere_can_only_be_read(api):
    with sessions.create(Path.cwd()) as session:
        session.log.note("Hello.")
        assert (await until(api, session.id, "closed"))["steps"][0]["text"] == "Hello."
        refusal = await api.post(f"sessions/{session.id}", json={"message": "Hello?"})
    assert (refusal.status_code, "open in another terminal" in refusal.text) == (400, True)


async def test_a_message_is_kept_when_the_chat_cannot_open(api, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    id_ = (await api.post("sessions", json={"message": "A long request."})).json()["id"]
    why, kept = (await until(api, id_, "closed"))["steps"]
    assert "Docker" in why["text"]
    assert (kept["line"], kept["text"]) == ("A long request.", "Not sent.")
