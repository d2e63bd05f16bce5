"""`trivet schedule`."""

from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from pipeline.cli.schedule import schedule


@pytest.fixture
def command(world):
    app = typer.Typer()
    app.command()(schedule)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_a_schedule_is_added_listed_run_and_removed(command, world):
    (folder := Path("my café")).mkdir()
    (folder / "list.md").touch()
    added = command("add", "beat", "--when", "30m", "--folder", folder.name, "--heartbeat", "my café/list.md")
    assert (added.exit_code, "Checklist: > list.md" in added.stdout) == (0, True)
    assert "called beat already" in command("add", "beat", "--when", "1h", "--task", "Other.").stderr
    assert "last: never" in command().stdout
    due = world.store.get("beat").due
    assert (command("tick").stdout, command("run", "beat").exit_code) == ("", 0)
    assert ("last: quiet" in command("list").stdout, world.store.get("beat").due) == (True, due)
    (folder / "list.md").unlink()
    assert command("run", "beat").exit_code == 3
    assert (command("remove", "beat").exit_code, command().stdout) == (0, "There are no schedules.\n")


TASK = ("add", "a", "--when", "1h", "--task", "Look.")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("add", "a", "--task", "Look."), "needs --when"),
        ((*TASK, "--check"), "one of"),
        ((*TASK, "--when", "0m"), "not a time"),
        ((*TASK, "--when", "* * * * * *"), "not a time"),
        ((*TASK, "--when", "61 * * * *"), "bad minute"),
        ((*TASK, "--when", "0 0 */31 2 MON#5"), "never comes"),
        ((*TASK, "--zone", "Mars/Olympus"), "no time zone"),
        ((*TASK, "--folder", "absent"), "not a folder"),
        ((*TASK, "--allow", "*"), "must name a tool"),
        ((*TASK, "--allow", "persist"), "cannot be granted"),
        ((*TASK, "--budget-usd", "0"), "budget-usd"),
        ((*TASK, "--budget-usd", "inf"), "budget-usd"),
        ((*TASK, "--pass-threshold", "0"), "only with --check"),
        ((*TASK, "--task", " "), "needs its text"),
        ((*TASK, "--task", "x" * 2001), "2000 characters"),
        (("add", "../a", *TASK[2:]), "letters, digits"),
        (("add", "a", "--when", "1h", "--check"), "needs pyproject.toml"),
        (("add", "a", "--when", "1h", "--heartbeat", ".env"), "may hold secrets"),
        (("add", "a", "--when", "1h", "--heartbeat", "../list.md"), "outside"),
        (("run", "a", "--telegram"), "only with `add`"),
        (("remove", "a"), "no schedule called"),
        (("add",), "Use: "),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(command, world, arguments, complaint):
    result = command(*arguments)
    assert (result.exit_code, complaint in result.stderr, world.store.entries()) == (2, True, []), result.stderr
