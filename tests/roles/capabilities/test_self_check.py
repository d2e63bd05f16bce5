from roles.capabilities.files import FileTools
from roles.capabilities.self_check import SelfCheck
from roles.capabilities.undo import Undo
from roles.core.capability import Capability
from tests.support.crew import call, crew_fixture, write  # noqa: F401
from tests.support.llm import Say

UNMET, MET = call("finish", met=False, gaps=["b is missing"]), call("finish", met=True)


async def hire(crew, *reviews, extra=()):
    for number, replies in enumerate(reviews, 1):
        crew.model.replies[f"lead/check-{number}"].extend(replies)
    check = SelfCheck(crew.workspace, lambda: [FileTools(crew.workspace)])
    await crew.hire(FileTools(crew.workspace), check, *extra)


async def test_a_fresh_reader_objects_and_the_agent_goes_on(crew):
    await hire(crew, [write("x"), call("read_file", path="a"), UNMET], [MET])
    await crew.turn(write("a"), Say("All there."), write("b"), task="Make a and b.")
    assert "b is missing" in crew.told()[0]
    assert [result.ok for result in crew.results("lead/check-1")] == [False, True, True]
    _, task = crew.model.requests["lead/check-1"][0].messages
    assert all(text in task["content"] for text in ("Make a and b.", "this turn: a", "All there."))
    assert crew.files().keys() == {"a", "b"}


async def test_rounds_are_bounded(crew):
    await hire(crew, *[[UNMET]] * 5)
    await crew.turn(*(reply for name in "abcde" for reply in (write(name), Say("Done."))))
    assert list(crew.model.requests) == ["lead", "lead/check-1", "lead/check-2"]


async def test_a_turn_that_changed_nothing_is_not_checked(crew):
    await hire(crew, [MET], extra=[Undo(crew.workspace)])
    await crew.turn(write("a"))
    await crew.command("/undo")
    await crew.turn(call("list_files"))
    assert list(crew.model.requests) == ["lead", "lead/check-1"]


async def test_a_reviewer_without_a_verdict_holds_nothing_up(crew):
    await hire(crew, [call("finish", met=False)] * 4)
    await crew.turn(write("a"))
    assert any(event.kind == "noted" and "no verdict" in event.text for event in crew.events)


async def test_its_approval_lifts_no_other_objection(crew):
    class Strict(Capability):
        async def before_finishing(self, answer):
            return [] if crew.workspace.exists("b") else ["Write b."]

    await hire(crew, [MET], [MET], extra=[Strict()])
    await crew.turn(write("a"), Say("Done."), write("b"))
    assert crew.told() == ["Not finished yet:\n- Write b."]
