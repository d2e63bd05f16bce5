from roles.capabilities.files import FileTools
from roles.capabilities.todos import STALE_AFTER, Todos
from tests.support.crew import call, crew_fixture  # noqa: F401
from tests.support.llm import Say


def todos(**statuses):
    return call("set_todos", items=[{"text": text, "status": status} for text, status in statuses.items()])


async def test_exactly_one_item_is_active_and_the_list_survives_a_resume(crew):
    await crew.hire(Todos())
    refused, accepted = await crew.turn(todos(a="active", b="active"), todos(a="done", b="pending", c="pending"))
    assert "Only one item may be active." in refused
    assert accepted == "1 of 3 done. Now: b"
    await crew.hire(Todos())
    assert await crew.command("/todos") == "[x] a\n[>] b\n[ ] c"


async def test_an_unfinished_list_is_held_against_the_answer_once(crew):
    await crew.hire(Todos())
    await crew.turn(todos(a="active"), Say("Done."), Say("I need your word first."))
    await crew.turn()
    await crew.turn(todos(a="done"))
    assert ["unfinished" in text for text in crew.told()] == [True]


async def test_a_stale_list_is_shown_again(crew):
    await crew.hire(Todos(), FileTools(crew.workspace))
    await crew.turn(todos(a="active"), *[call("list_files")] * STALE_AFTER, todos(a="done"))
    assert [text.endswith("out of date:\n[>] a") for text in crew.told()] == [True]
