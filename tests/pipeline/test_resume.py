"""Runs that are cut short or fail, and then go on."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from pipeline.errors import BadInput
from pipeline.flow import carry_out
from pipeline.records import Record, find, records
from pipeline.resuming import resume
from pipeline.runs import Job, Run, replay_of, runs_folder
from pipeline.settings import Settings
from roles.core.agent import MAX_SETBACKS, Agent
from roles.core.budget import Budget
from roles.core.events import Replied
from roles.core.log import Log, read
from roles.core.model import Reply, Stalled
from roles.core.past import Past
from roles.core.role import Role
from roles.engineer import Written
from roles.models.replay import Replay
from tests.support import calc, saga
from tests.support.llm import Refuse, Say, SteadyServer


@pytest.fixture
def steady(base):
    with SteadyServer(**saga.SCRIPTS) as server:
        yield server


async def begin(server, **settings):
    chosen = Settings(**{"model": "openai/mock", "api_base": server.url, "max_iterations": 3} | settings)
    return await carry_out(Job(calc.DESCRIPTION, chosen), Run(chosen.budget()))


async def go_on(run_id, **flags):
    return await carry_out(*resume(find(run_id), flags))


def core(report):
    return (Path(report.output_dir) / "adder/core.py").read_text()


def cut_copy(record, name, is_last):
    """The run as a crash would have left it, in the middle of the line after the first that `is_last`."""
    lines = record.log.read_bytes().splitlines(keepends=True)
    end = next(place for place, line in enumerate(lines[1:], 2) if is_last(json.loads(line)))
    (runs_folder() / name).mkdir()
    (runs_folder() / name / record.log.name).write_bytes(b"".join(lines[:end]) + lines[end][: len(lines[end]) // 2])
    return Record(runs_folder() / name)


async def test_a_half_written_log_leads_to_the_same_end_without_a_call_made_twice(steady):
    whole = await begin(steady)
    assert (whole.verdict, whole.iterations, core(whole)) == ("pass", 3, saga.FINAL_CORE)
    cuts = {
        "writing": lambda event: event.get("caption", "").startswith("shell"),
        "mending": lambda event: event["agent"] == "tester" and "== 0" in json.dumps(event.get("reply")),
    }
    for name, is_last in cuts.items():
        record = cut_copy(find(whole.run_id), name, is_last)
        finished, steady.asked = saga.finished_calls(record.events()), []
        report = await go_on(name)
        assert sorted(steady.asked) == sorted(set(saga.CALLS) - finished)
        assert (report.verdict, report.iterations, core(report)) == ("pass", 3, saga.FINAL_CORE)
        assert (report.usage.output, len(report.disputes)) == (whole.usage.output, 1)

        # The model sees what it saw before, although the command would print another time now.
        printed = next(event.text for event in record.events() if getattr(event, "caption", "").startswith("shell"))
        messages = steady.requests["engineer"][-1]["messages"]
        assert printed in [message.get("content") for message in messages]
        assert messages[2]["reasoning_content"] == "A first draft."
        assert "Interrupted" not in json.dumps(messages)


def test_a_killed_run_is_resumed_from_another_folder(steady, trivet, tmp_path, monkeypatch):
    reached = threading.Event()

    def hang(_):
        steady.scripts = saga.SCRIPTS
        reached.set()
        process.wait()
        return Refuse(500)

    steady.scripts = saga.SCRIPTS | {"engineer": [*saga.SCRIPTS["engineer"][:4], hang]}
    Path("problem.txt").write_text(calc.DESCRIPTION)
    flags = ["--description-file", "problem.txt", "--model", "openai/mock", "--api-base", steady.url]
    process = subprocess.Popen([sys.executable, "-m", "pipeline", *flags, "--max-iterations", "3"])
    try:
        assert reached.wait(300)
        with pytest.raises(BadInput, match="still running"):
            resume(next(records()), {})
    finally:
        process.kill()
        process.wait()
    assert next(records()).status == "interrupted"

    here, steady.asked = Path.cwd(), []
    monkeypatch.chdir(tmp_path)
    done = trivet("resume", "--json")
    assert (done.returncode, done.json["output_dir"], steady.asked) == (0, str(here / "adder"), [("engineer", 4)])
    again = trivet("resume", "--json")
    assert (again.returncode, again.json) == (0, done.json)


async def test_a_failed_run_gets_another_iteration_or_threshold(steady):
    failed = await begin(steady, max_iterations=2)
    assert (failed.verdict, failed.iterations) == ("fail", 2)
    shutil.copytree(find(failed.run_id).folder, runs_folder() / "copy")
    steady.asked = []

    # No threshold makes up for a requirement without a passing test.
    lenient = await go_on("copy", pass_threshold=40, max_iterations=2)
    assert (lenient.score, lenient.reasons, steady.asked) == (
        failed.score,
        ("R2 has no passing test that counts.",),
        [],
    )

    report = await go_on(failed.run_id)
    assert (report.verdict, report.iterations, core(report)) == ("pass", 3, saga.FINAL_CORE)
    assert "a * 3" in core(failed), "the first delivery stays as it was"
    replayed = await carry_out(replay_of(report.run_id, Settings()), Run(Settings().budget()))
    assert core(replayed) == saga.FINAL_CORE


async def test_a_run_that_was_out_of_budget_goes_on_with_another_model(steady):
    steady.scripts = {"architect": [calc.spec()]}
    spent = await begin(steady, budget_tokens=1)
    assert spent.verdict == "fail"
    with SteadyServer(engineer=[calc.code()], tester=[calc.suite()]) as other:
        report = await go_on(spent.run_id, model="openai/other", api_base=other.url, budget_tokens=10**6)
    assert (report.verdict, report.iterations, report.models["engineer"]) == ("pass", 1, "openai/other")
    assert (steady.asked, sorted(other.asked)) == ([("architect", 0)], [("engineer", 0), ("tester", 0)])


def test_what_is_stored_for_a_resume_holds_no_secret_and_no_right():
    settings = Settings(api_base="https://me:hunter2@example.org/v1?key=hunter2", allow=("shell",), model="openai/a")
    run = Run(settings.budget())
    run.start(Job("Anything.", settings), {"engineer": "openai/a"})
    assert "hunter2" not in run.log.path.read_text()
    shutil.copytree(run.folder, runs_folder() / "copy")
    job, _ = resume(find("copy"), {"model": "anthropic/b"})
    assert (job.settings.allow, job.settings.api_base, job.settings.engineer_model) == ((), None, None)


def test_there_may_be_nothing_to_resume(trivet):
    assert (trivet("resume").returncode, trivet("resume", "nonsense").returncode) == (2, 2)


async def test_a_budget_that_ends_in_the_strong_models_turn_is_not_giving_up(steady):
    costly = Say(calls=[("read_file", {"path": "adder/core.py"})], prompt_tokens=10**6)
    weak, strong = [calc.code(calc.WRONG_CORE)], [costly, calc.edit("a * 3", "a * 2")]
    engineer = [lambda body, step=step: (strong if body["model"] == "strong" else weak)[step] for step in range(2)]
    steady.scripts = {"architect": [calc.spec()], "tester": [calc.suite()], "engineer": engineer}
    spent = await begin(steady, max_iterations=1, strong_model="openai/strong", budget_tokens=10**5)
    steady.asked = []
    report = await go_on(spent.run_id)
    assert (spent.verdict, report.verdict, report.iterations, steady.asked) == ("fail", "pass", 2, [("engineer", 1)])


async def test_a_turn_that_had_stalled_stays_stalled(tmp_path):
    log, role = Log(tmp_path / "log"), Role("Answer.", Written)
    nothing = [Replied(agent="a", reply=Reply(message={"role": "assistant", "content": "Hm."}))] * MAX_SETBACKS
    with pytest.raises(Stalled, match="in a row"):
        await Agent("a", role, Replay(nothing), log, Budget()).run("Go.")
    with pytest.raises(Stalled, match="in a row"):
        await Agent("a", role, Replay([]), log, Budget(), past=Past(read(log.path))).run("Go.")
