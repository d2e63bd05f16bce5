from roles.capabilities.files import FileTools
from roles.capabilities.plan_mode import PlanMode
from roles.capabilities.shell import Shell
from roles.capabilities.subagents import Subagents
from roles.core.permissions import Answer
from tests.support.crew import FREE, call, crew_fixture, shell, write  # noqa: F401


async def hire(crew):
    def outfit():
        return [FileTools(crew.workspace), Shell(None, FREE)]

    return await crew.hire(*outfit(), PlanMode(), Subagents(outfit, outfit), allow=["*"])


async def test_nothing_changes_until_the_user_approves_a_plan(crew):
    crew.user.answers = [Answer("no", "Smaller."), "once"]
    await hire(crew)
    await crew.command("/plan")
    plans = [call("submit_plan", plan=text) for text in ("Much.", "Little.")]
    results = await crew.turn(write("a"), shell("ls"), call("list_files"), plans[0], write("b"), plans[1], write("c"))
    assert [result.ok for result in crew.results()] == [False, False, True, False, False, True, True]
    assert results[3] == "Not approved. Smaller."
    assert [question.preview for question in crew.user.questions] == ["Much.", "Little."]
    assert crew.files().keys() == {"c"}


async def test_it_binds_children_and_survives_a_resume(crew):
    agent = await hire(crew)
    await crew.command("/plan")
    await agent.__aexit__()
    await hire(crew)
    crew.model.replies["lead/worker-1"].append(write("a"))
    await crew.turn(call("delegate", task="Write a."))
    assert "Plan mode is on" in crew.results("lead/worker-1")[0].text
    await crew.command("/plan off")
    await crew.turn(call("submit_plan", plan="Late."), write("b"))
    assert (crew.files().keys(), crew.user.questions) == ({"b"}, [])
