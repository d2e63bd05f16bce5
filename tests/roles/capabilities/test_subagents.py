import asyncio
from dataclasses import replace

import pytest

from roles.capabilities.files import FileTools
from roles.capabilities.jobs import JobTools
from roles.capabilities.subagents import MAX_AT_ONCE, MAX_IN_A_TURN, Subagents
from roles.core.agent import Agent
from roles.core.budget import Budget, OutOfBudget
from roles.core.jobs import Jobs
from roles.core.model import Stalled
from roles.core.permissions import Grants
from roles.core.role import Prose, Role
from roles.models.replay import Replay
from tests.support.crew import ASKING, FREE, call, crew_fixture, write  # noqa: F401
from tests.support.llm import Say, calls

EXPLORE = ("explore", {"task": "Look."})


async def hire(crew, depth=1, **options):
    jobs = Jobs()

    def outfit():
        return [FileTools(crew.workspace), Subagents(outfit, outfit, jobs, depth)]

    return await crew.hire(*outfit(), JobTools(jobs), **options)


async def test_a_child_reports_through_a_real_client(rig):
    rig.server.script(other=[Say("It is in a.py.")])
    await rig.run(calls(EXPLORE), extra=[Subagents(list)], task="A private matter.")
    assert rig.results[0].text == "It is in a.py."
    assert "private matter" not in rig.server.seen_by("other")


async def test_explorers_run_side_by_side_up_to_a_limit_and_replay_by_name(crew):
    barrier, names = asyncio.Barrier(MAX_AT_ONCE), [f"lead/explorer-{n + 1}" for n in range(2 * MAX_AT_ONCE)]
    started = []

    async def meet():
        await asyncio.wait_for(barrier.wait(), 5)
        started.append(len(crew.model.requests) - 1)

    for name in names:
        crew.model.replies[name].extend([meet, Say(name)])
    await hire(crew)
    assert sorted(await crew.turn(calls(*[EXPLORE] * len(names)))) == names
    assert started[0] == MAX_AT_ONCE
    again = Agent("lead", Role("Help.", Prose, [Subagents(list)]), Replay(crew.events), crew.log, Budget())
    await again.run("Work.")
    assert sorted(result.text for result in crew.results()[len(names) :]) == names


async def test_names_stay_unique_after_a_resume(crew):
    for _ in range(2):
        await hire(crew)
        await crew.turn(calls(EXPLORE))
    assert list(crew.model.requests) == ["lead", "lead/explorer-1", "lead/explorer-2"]


@pytest.mark.parametrize(
    ("tool", "grants", "written"),
    [
        ("explore", FREE, set()),
        ("delegate", Grants(), set()),
        ("delegate", ASKING, set()),
        ("delegate", replace(FREE, writable=("pkg/*",)), {"pkg/a"}),
    ],
)
async def test_a_child_has_no_right_that_its_parent_lacks(crew, tool, grants, written):
    crew.put({".env": "hush"})
    name = f"lead/{'explorer' if tool == 'explore' else 'worker'}-1"
    attempts = (write("pkg/a"), write("b"), write("pkg/denied"), call("read_file", path=".env"))
    crew.model.replies[name].append(calls(*(each.calls[0] for each in attempts)))
    await hire(crew, grants=grants, deny=["write(pkg/denied)"])
    await crew.turn(call(tool, task="Write."))
    assert crew.files().keys() - {".env"} == written
    assert "hush" not in crew.seen_by(name)


async def test_a_model_that_always_delegates_is_bounded(crew):
    crew.model.otherwise = calls(*[EXPLORE] * 20)
    await hire(crew)
    with pytest.raises(Stalled, match="could not be used"):
        await crew.turn()
    assert len(crew.model.requests) == 1 + MAX_IN_A_TURN
    assert "No such tool" in crew.results("lead/explorer-1")[0].text


async def test_depth_can_be_raised(crew):
    for name in ("lead/worker-1", "lead/worker-1/worker-1"):
        crew.model.replies[name].append(call("delegate", task="On."))
    await hire(crew, depth=2)
    await crew.turn(call("delegate", task="On."))
    assert list(crew.model.requests) == ["lead", "lead/worker-1", "lead/worker-1/worker-1"]


async def test_a_child_that_stalls_is_a_result(crew):
    crew.model.replies["lead/explorer-1"].extend([call("read_file", path="absent")] * 4)
    await hire(crew)
    (result,) = await crew.turn(calls(EXPLORE))
    assert result.startswith("The subagent stopped")
    assert result.endswith("- read_file absent (failed)")


async def test_a_spent_budget_ends_all(crew):
    crew.budget = Budget(tokens=500)
    crew.model.otherwise = call("list_files")
    await hire(crew)
    with pytest.raises(OutOfBudget):
        await crew.turn(calls(EXPLORE, EXPLORE))
    assert crew.budget.spent.tokens == 500
    assert [result.ok for result in crew.results()] == [False, False]


async def test_a_child_in_the_background_can_be_watched_awaited_and_stopped(crew):
    gates = [asyncio.Event() for _ in range(4)]
    for number, gate in enumerate(gates, 1):
        crew.model.replies[f"lead/worker-{number}"].extend([write(f"a{number}"), gate.wait, write(f"b{number}")])
    agent = await hire(crew)
    await crew.turn(*[call("delegate", task="Write.", background=True)] * 4)
    watched, stopped, awaited = await crew.turn(
        call("job_output", id="job-1"),
        call("stop_job", id="job-1"),
        gates[1].set,
        gates[2].set,
        call("job_output", id="job-2", wait=5),
    )
    await agent.__aexit__()
    for gate in gates:
        gate.set()
    await asyncio.sleep(0.01)
    assert watched.endswith("- write_file a1")
    assert "stopped" in stopped
    assert awaited == "job-2 (Write.): finished.\nDone."
    assert (crew.told("job-2"), crew.told("job-3")) == ([], ["job-3 (Write.): finished.\nDone."])
    assert crew.files().keys() == {"a1", "a2", "a3", "a4", "b2", "b3"}
