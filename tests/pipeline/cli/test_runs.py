import json

import pytest
import typer
from typer.testing import CliRunner

from pipeline.cli.runs import runs
from pipeline.events import Started
from pipeline.report import Report, Tally
from pipeline.runs import Run
from roles.core.budget import Budget
from roles.core.model import Usage


def command(*arguments):
    app = typer.Typer()
    app.command()(runs)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def begin(description, **fields):
    run = Run(Budget())
    run.log.append(Started(description=description, **fields))
    return run


async def end(run, **fields):
    async def work():
        return Report(run_id=run.id, **fields)

    await run.conduct(work())
    return run


async def test_runs_are_listed_as_they_stand():
    usage, tests = Usage(cost=0.25), Tally(passed=7, counted=8)
    failed = await end(
        begin("A \x1b[2Jcalculator.\nIt adds."), verdict="fail", score=87.5, iterations=1, tests=tests, usage=usage
    )
    live, damaged = begin("Under way."), begin("Spoilt.")
    damaged.log.path.write_text("nonsense")
    with (await end(begin("Spoilt at its end."), verdict="pass")).log.path.open("a") as log:
        log.write("nonsense\n")
    lines = {line.split()[0]: line.split()[3:] for line in command().stdout.splitlines()}
    assert lines == {
        failed.id: ["fail", "87.5%", "$0.250", "A", "[2Jcalculator.", "It", "adds."],
        live.id: ["running", "-", "-", "Under", "way."],
    }
    assert "FAIL  7 of 8 tests" in command(failed.id[-6:]).stdout
    assert "It is running." in command(live.id).stdout
    assert json.loads(command(failed.id, "--json").stdout)["report"]["score"] == 87.5
    assert (command(damaged.id).exit_code, command(failed.id[:2]).exit_code) == (2, 2)


async def test_only_the_latest_are_listed_unless_all_are_asked_for():
    made = sorted([(await end(begin("One."), verdict="pass")).id for _ in range(21)], reverse=True)
    latest, every = (json.loads(command("--json", *flags).stdout) for flags in ((), ("--all",)))
    assert ([run["id"] for run in latest["runs"]], latest["more"]) == (made[:20], True)
    assert ([run["id"] for run in every["runs"]], every["more"]) == (made, False)


async def test_the_result_of_scheduled_work_is_shown_whole():
    summary = "\n".join(f"Finding {number} of many." for number in range(50))
    run = await end(begin("audit: Look.", task="scheduled"), verdict="fail", reasons=(summary,))
    assert summary in command(run.id).stdout


@pytest.mark.parametrize("id_", ["nothing", "../..", "*"])
def test_an_unknown_id_is_bad_input(id_):
    begin("One.")
    result = command(id_, "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (2, "error")
