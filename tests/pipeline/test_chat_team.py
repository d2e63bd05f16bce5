"""A team in `trivet chat -p`, through a real client and the real sandbox."""

import os
from pathlib import Path

from tests.support.llm import Say, calls

FORM_A_TEAM = calls(
    *(("tasks", {"action": "create", "title": name, "owner": name}) for name in ("ann", "bob")),
    *(("team", {"action": "spawn", "name": name}) for name in ("ann", "bob")),
)


def teammate_or_reviewer(body):
    system, last = body["messages"][0]["content"], body["messages"][-1]
    if "a teammate" not in system:
        return calls(("finish", {"met": True}))
    if last["role"] == "tool":
        return calls(("finish", {"done": True, "report": last["content"]}))
    name = system.removeprefix("You are ").partition(",")[0]
    return calls(("shell", {"command": f"echo {name} > {name}.txt"}))


def test_one_shot_waits_for_the_team_and_keeps_the_board_with_the_session(trivet, server, base):
    config = Path(os.environ["XDG_CONFIG_HOME"], "trivet")
    config.mkdir(parents=True)
    (config / "config.toml").write_text('allow = ["shell", "write"]')
    server.script(assistant=[FORM_A_TEAM, Say("They are on it."), Say("Both done.")], other=[teammate_or_reviewer] * 5)
    done = trivet("chat", "-p", "Use a team.", "--model", "openai/mock", "--api-base", server.url)
    assert (done.returncode, done.stdout) == (0, "Both done.\n")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"ann.txt": "ann\n", "bob.txt": "bob\n"}
    assert "Tasks: 2 done." in server.seen_by("assistant")
    assert len(server.requests["other"]) == 5  # two steps each, and one review of the finished work
    assert len(list(Path(os.environ["TRIVET_DATA_DIR"]).glob("sessions/*/team.sqlite"))) == 1
