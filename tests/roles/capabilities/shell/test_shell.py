import asyncio
from dataclasses import replace

import pytest

from roles.capabilities.files import FileTools
from roles.capabilities.jobs import JobTools
from roles.capabilities.shell import Shell, mirror
from roles.capabilities.subagents import Subagents
from roles.capabilities.undo import Undo
from roles.core.jobs import Jobs
from sandbox import workspace
from sandbox.container import Container
from tests.support.crew import FREE, Desk, call, crew_fixture, shell, write  # noqa: F401

OK = "Exit status 0."
SERVER = "python -m http.server 8000 --bind 127.0.0.1"
FETCH = """python -c "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/page').read())" 2>/dev/null"""
GATED = "until [ -e /tmp/go ]; do sleep 0.02; done"


@pytest.fixture
def hire(crew, box):
    async def hire(grants=FREE, worker=FREE, **rules):
        crew.desk = desk = Desk(crew.workspace, box)
        jobs = Jobs()
        helpers = Subagents(list, lambda: [Shell(desk, worker, jobs)], jobs)
        capabilities = FileTools(crew.workspace), Shell(desk, grants, jobs), JobTools(jobs), Undo(crew.workspace)
        return await crew.hire(*capabilities, helpers, grants=grants, **rules)

    return hire


async def processes(box):
    listing = "import glob; print(*(open(path).read() for path in glob.glob('/proc/[0-9]*/comm')))"
    return (await box.exec(["python", "-c", listing])).stdout.split()


async def test_an_agent_runs_a_command_through_a_real_client(rig, box):
    desk = Desk(workspace.Workspace(rig.root), box)
    await rig.run(shell("printf 'a\\377b'; echo 1 > made"), extra=[Shell(desk, FREE)])
    assert rig.results[0].text == f"a\ufffdb\n{OK}"
    assert (rig.root / "made").read_text() == "1\n"


async def test_changes_go_both_ways(crew, hire):
    crew.put({"a": "1", "old/deep/b": "2", "c": "3", "d/e": "4", "kept/f": "5"})
    (crew.root / "empty").mkdir()
    await hire()
    changing = shell("echo x > empty/x; rm -r a old c d kept/f; mkdir c new; echo y > c/y; echo z > d")
    assert await crew.turn(changing) == [OK]
    assert crew.files() == {"empty/x": "x\n", "c/y": "y\n", "d": "z\n"}
    assert {path.name for path in crew.root.iterdir() if path.is_dir()} == {"c", "empty", "kept", "new"}
    (crew.root / "c/y").unlink()
    (crew.root / "c").rmdir()
    (crew.root / "d").unlink()
    crew.put({"c": "file", "d/é f": "folder"})
    assert await crew.turn(shell("cat c d/*; ls")) == [f"filefolderc\nd\nempty\nkept\nnew\n{OK}"]


async def test_only_what_the_grants_and_rules_allow_comes_back(crew, hire):
    before = {"pkg/locked": "1", "other": "2", "pkg/moved": "3"}
    crew.put(before)
    await hire(replace(FREE, writable=("pkg/*",)), deny=["edit_file(pkg/locked)"])
    first, second = await crew.turn(
        shell("echo x | tee pkg/locked pkg/new; rm other; mv pkg/moved ."), shell("cat pkg/locked other pkg/moved")
    )
    assert crew.files() == before | {"pkg/new": "x\n"}
    assert "Not yours to write, so not kept: moved, other, pkg/locked" in first
    assert second == f"123\n{OK}"


async def test_secret_and_denied_files_neither_go_in_nor_get_harmed(crew, hire):
    paths = [".env", "tls/server.key", ".git/config", "private/a", ".local/trivet/config.toml"]
    before = dict.fromkeys([*paths, "node_modules/a.js", ".venv/pyvenv.cfg", ".venv/lib/a.py"], "hush")
    crew.put(before)
    (crew.folder / "outside").write_text("hush")
    for name, target in {"l1": ".env", "l2": "private/a", "l3": "private", "l4": "../outside", "l5": ".."}.items():
        (crew.root / name).symlink_to(target)
    await hire(deny=["read(private/*)"])
    targets = [*paths, ".git/hooks/pre-commit", ".GIT/x", ".venv/lib/b.pth", "l1", "l2", "l3/b", "l4", "l5/outside"]
    spoil = f"for f in {' '.join(targets)}; do mkdir -p $(dirname $f); echo spoilt > $f; done"
    results = await crew.turn(shell("grep -R hush .; find . ! -type d"), shell(spoil), shell("rm -rf ./* ./.[!.]*"))
    assert results[0] == OK
    assert crew.files() == before
    assert (crew.folder / "outside").read_text() == "hush"
    assert all((crew.root / f"l{number}").is_symlink() for number in range(1, 6))


async def test_links_work_in_the_container_and_stay_links(crew, hire):
    crew.put({"real/a": "1\n"})
    (crew.root / "file").symlink_to(crew.root / "real/a")
    (crew.root / "folder").symlink_to("real")
    await hire()
    results = await crew.turn(
        shell("echo 2 >> file; cat folder/a"),
        shell("rm file folder; echo x > file; ln -s / new"),
        shell("cat file; ls"),
    )
    assert results[0] == f"1\n2\n{OK}"
    assert "Links cannot be changed, so not kept: file, folder, new" in results[1]
    assert results[2] == f"1\n2\nfile\nfolder\nreal\n{OK}"
    assert crew.files() == {"real/a": "1\n2\n"}


async def test_modes_are_carried_but_never_widened_for_others(crew, hire):
    modes = {"run.sh": 0o755, "mine": 0o600, "shared": 0o664, "plain": 0o644}
    for name, mode in modes.items():
        crew.workspace.write(name, b"echo ran\n", mode)
    await hire()
    assert await crew.turn(shell("./run.sh; sed -i s/ran/RAN/ *; mv mine moved; chmod 6777 plain")) == [f"ran\n{OK}"]
    found = {path.name: path.stat().st_mode & 0o7777 for path in crew.root.iterdir()}
    assert found == {"run.sh": 0o755, "moved": 0o600, "shared": 0o664, "plain": 0o755}


@pytest.mark.parametrize("command", ["chmod 000 pkg", "chmod 000 pkg/a", "touch pkg/pyvenv.cfg", "mkfifo pkg/pipe"])
async def test_a_file_that_the_mirror_cannot_see_is_not_taken_for_deleted(crew, hire, command):
    crew.put({"pkg/a": "1"})
    await hire()
    results = await crew.turn(shell(command), write("pkg/b", "2"), shell("cat pkg/b"))
    assert results[-1] == f"2\n{OK}"
    assert crew.files() == {"pkg/a": "1", "pkg/b": "2"}


async def test_a_reset_from_outside_deletes_nothing(crew, hire, box):
    crew.put({"a": "1"})
    await hire()
    results = await crew.turn(
        shell("sleep 99", background=True), box.reset, call("job_output", id="job-1", wait=9), shell("cat a")
    )
    assert (results[-1], crew.files()) == (f"1\n{OK}", {"a": "1"})


async def test_an_edit_by_the_user_during_a_command_wins(crew, hire, box):
    crew.put({"a": "1", "b": "1"})
    await hire()

    async def meanwhile():
        crew.put(dict.fromkeys("abc", "user"))
        await box.write({"go": b""}, root="/tmp")

    job = shell(f"{GATED}; rm b; echo job | tee a c d", background=True)
    await crew.turn(job, meanwhile, call("job_output", id="job-1", wait=9))
    assert "Changed by the user meanwhile, so not kept: a, b, c" in crew.seen_by()
    assert crew.files() == dict.fromkeys("abc", "user") | {"d": "job\n"}


async def test_too_much_is_a_result_and_changes_nothing(crew, hire, monkeypatch):
    crew.put({"a": "1"})
    monkeypatch.setattr(mirror, "MAX_CHANGES", 1000)
    await hire()
    results = await crew.turn(shell("rm a; seq 9999 > big"), shell("ls"))
    monkeypatch.setattr(workspace, "MAX_FILES", 0)
    assert "No change to files was kept" in results[0]
    assert results[1] == f"a\n{OK}"
    assert "read(data/*)" in (await crew.turn(shell("ls")))[0]


async def test_an_interrupted_command_dies_and_its_changes_can_be_undone(crew, hire, box):
    await hire()
    await crew.turn(shell("true"))  # the first command resets the container
    turn = asyncio.ensure_future(crew.turn(shell("touch begun /tmp/go; sleep 99")))
    await box.exec(["sh", "-c", GATED])
    turn.cancel()
    await asyncio.wait([turn])
    assert "sleep" not in await processes(box)
    assert crew.files() == {"begun": ""}
    await crew.command("/undo")
    assert await crew.turn(shell("ls")) == [OK]


async def test_undo_covers_commands_and_children(crew, hire):
    crew.workspace.write("bin/run", b"1", 0o700)
    await hire()
    crew.model.replies["lead/worker-1"].append(shell("mkdir -p x/y; echo 3 > x/y/z; echo 4 >> a"))
    await crew.turn(shell("rm -r bin; echo 2 > a"), call("delegate", task="Go on."))
    assert crew.files() == {"a": "2\n4\n", "x/y/z": "3\n"}
    await crew.command("/undo")
    assert sorted(path.name for path in crew.root.rglob("*")) == ["bin", "run"]
    assert crew.workspace.version("bin/run") == workspace.Version(b"1", 0o700)


@pytest.mark.parametrize("narrow", ["grants", "worker"])
async def test_a_childs_shell_has_neither_more_than_its_own_grants_nor_its_parents(crew, hire, narrow):
    await hire(**{narrow: replace(FREE, writable=("pkg/*",))})
    crew.model.replies["lead/worker-1"].append(shell("mkdir pkg; touch pkg/a b"))
    await crew.turn(shell("sleep 99", background=True), call("delegate", task="Go."), shell("true"))
    assert crew.files() == {"pkg/a": ""}
    assert "running" in await crew.command("/jobs")


async def test_a_server_in_the_background_serves_later_commands_and_really_stops(crew, hire, box):
    await hire()
    started, _, first, _, second, output, stopped, last = await crew.turn(
        shell(f"sleep 99 & {SERVER}", background=True),
        write("page", "one"),
        shell(f"until {FETCH}; do sleep 0.05; done"),
        write("page", "two"),
        shell(FETCH),
        call("job_output", id="job-1"),
        call("stop_job", id="job-1"),
        shell(FETCH),
    )
    assert started.startswith("Started job-1.")
    assert (first, second, last) == (f"b'one'\n{OK}", f"b'two'\n{OK}", "Exit status 1.")
    assert "running for" in output
    assert output.count("GET /page") == stopped.count("GET /page") == 2
    assert "sleep" not in await processes(box)
    assert not crew.told("job-1")


async def test_the_end_of_a_job_is_told_before_the_next_model_call(crew, hire, box):
    agent = await hire()
    await crew.turn(shell(f"{GATED}; echo result | tee out; exit 3", background=True))
    await box.write({"go": b""}, root="/tmp")
    async with asyncio.timeout(30):
        while not agent.inbox:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    await crew.turn()
    assert "finished.\\nresult\\nExit status 3." in crew.seen_by()
    assert crew.files() == {"out": "result\n"}


async def test_the_user_can_stop_a_job_and_closing_stops_the_rest(crew, hire, box):
    agent = await hire()
    results = await crew.turn(*[shell("sleep 99", background=True)] * 9, call("job_output", id="job-0"))
    assert "running already" in results[8]
    assert "There is no job-0" in results[9]
    await crew.command("/jobs stop job-1")
    assert (await crew.command("/jobs")).startswith("job-1  stopped  sleep 99\njob-2  running")
    assert [told.text for told in agent.inbox] == ["The user stopped job-1."]
    await agent.__aexit__()
    assert "sleep" not in await processes(box)


async def test_new_imports_change_the_container_only_once_no_job_runs(crew, hire, engine, base):
    await hire()
    await crew.turn(shell("touch a /tmp/old"), shell("sleep 99", background=True))
    async with Container.start(engine, base) as crew.desk.box:
        during, _, after = await crew.turn(shell("ls /tmp"), call("stop_job", id="job-1"), shell("ls /tmp; ls"))
    assert during.startswith(f"old\n{OK}\nThe imports have changed")
    assert after == f"a\n{OK}"
