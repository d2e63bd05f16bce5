import asyncio

import pytest

from sandbox.container import Container, Limits, Result
from sandbox.errors import SandboxError
from sandbox.workspace import Workspace, WorkspaceError

DAEMON = "setsid sh -c 'sleep 600 & exit' ; "
FORK_UNTIL_REFUSED = """
import os, time
children = 0
try:
    while True:
        if os.fork() == 0:
            os.setsid()
            time.sleep(600)
        children += 1
except OSError:
    print(children)
"""


def sh(script):
    return ["sh", "-c", script]


def python(script):
    return ["python", "-c", script]


async def others(box):
    """How many processes there are besides the supervisor and the one that counts."""
    result = await box.exec(python("import os; print(sum(map(str.isdigit, os.listdir('/proc'))) - 2)"))
    return int(result.stdout)


async def started(box):
    await box.exec(sh("until [ -e started ]; do sleep 0.01; done"))


@pytest.fixture(scope="module")
async def small(engine, base):
    async with Container.start(engine, base, Limits(memory=128 * 2**20, disk=2**20, pids=24)) as container:
        yield container


async def test_a_failed_command_is_a_result(box):
    assert await box.exec(sh("pwd; echo $WORD >&2; exit 3"), env={"WORD": "é"}) == Result(3, "/work\n", "é\n", False)


@pytest.mark.parametrize(("argv", "status"), [(["nope"], 127), (["/etc"], 126), (["a\0"], 126), (sh("kill $$"), 143)])
async def test_statuses_follow_the_shell(box, argv, status):
    assert (await box.exec(argv)).status == status


async def test_installed_packages_have_scripts_and_bytecode(box):
    assert (await box.exec(["pytest", "--version"])).status == 0
    assert (await box.exec(python("import os, pytest; assert os.path.exists(pytest.__cached__)"))).status == 0


async def test_input_is_delivered_and_then_closed(box):
    assert (await box.exec(["wc", "-c"], stdin=b"x" * 3_000_000)).stdout.strip() == "3000000"
    assert "EOFError" in (await box.exec(python("while True: input()"))).stderr
    assert (await box.exec(["true"], stdin=b"x" * 3_000_000)).status == 0


async def test_bytes_that_are_not_text_are_replaced(box):
    assert (await box.exec(["cat"], stdin=b"a\xffb")).stdout == "a\ufffdb"


async def test_a_flood_keeps_its_head_and_tail(box):
    result = await box.exec(python("print('head' + 'x' * 20_000_000 + 'tail', end='')"), cap=8)
    assert result.stdout == "head\n[... 20,000,000 bytes left out ...]\ntail"


async def test_an_endless_flood_times_out(box):
    result = await box.exec(sh("yes & yes >&2"), timeout=0.3, cap=100)
    assert result.timed_out and len(result.stdout) < 200 and len(result.stderr) < 200


async def test_a_timeout_keeps_the_output_and_kills_the_tree(box):
    assert await box.exec(sh(DAEMON + "echo so far; sleep 600"), timeout=1) == Result(124, "so far\n", "", True)
    assert await others(box) == 0


async def test_a_daemon_dies_with_its_command(box):
    assert not (await box.exec(sh(DAEMON))).timed_out
    assert await others(box) == 0


async def test_cancelling_kills_the_tree(box):
    task = asyncio.create_task(box.exec(sh(DAEMON + "touch started; sleep 600")))
    await started(box)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await others(box) == 0


async def test_commands_run_at_once_and_spare_each_other(box):
    waiter = "setsid sh -c '(until [ -e go ]; do sleep 0.01; done; touch done) &'; touch started; "
    task = asyncio.create_task(box.exec(sh(waiter + "until [ -e done ]; do sleep 0.01; done"), timeout=20))
    await started(box)
    results = await asyncio.gather(*(box.exec(sh(f"{DAEMON} echo {n}")) for n in range(20)))
    await box.write({"go": b""})
    assert [int(result.stdout) for result in results] == list(range(20))
    assert (await task).status == 0
    assert await others(box) == 0


async def test_processes_are_capped(small):
    assert 0 < int((await small.exec(python(FORK_UNTIL_REFUSED))).stdout) < 24
    assert await others(small) == 0


async def test_a_fork_bomb_dies_and_a_bystander_lives(small):
    bystander = small.spawn(["sleep", "600"])
    bomb = "import os\nwhile True:\n try: os.fork() or os.setsid()\n except OSError: os.sched_yield()"
    assert (await small.exec(python(bomb), timeout=0.5)).timed_out
    assert await others(small) == 1
    bystander.kill()


async def test_running_out_of_memory_is_a_result(small):
    assert (await small.exec(python("b'x' * 2**29"))).status == 137
    assert (await small.exec(["true"])).status == 0


async def test_a_full_disk_is_not_engine_trouble(small):
    with pytest.raises(WorkspaceError, match="No space"):
        await small.write({"big": bytes(2**21)})
    await small.reset()


async def test_commands_are_confined(box):
    status = (await box.exec(["cat", "/proc/self/status"])).stdout
    assert "Uid:\t10001" in status and "CapBnd:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
    routes = await box.exec(["cat", "/proc/net/route"])
    assert len(routes.stdout.splitlines()) <= 1
    assert "Read-only" in (await box.exec(["touch", "/var/tmp/x"])).stderr
    assert (await box.exec(sh("cp /bin/sh ~/sh && ~/sh -c 'cp /bin/sh .' && ./sh -c true"))).status == 0


async def test_the_engine_keeps_no_log_and_mounts_nothing(engine, box):
    found = engine.client._api.inspect_container(box.id)
    assert found["HostConfig"]["LogConfig"]["Type"] == "none"
    assert found["HostConfig"]["NetworkMode"] == "none"
    assert not found["HostConfig"]["Binds"] and not found["Mounts"]


async def test_commands_cannot_disturb_the_supervisor(box):
    assert "denied" in (await box.exec(sh("echo x > /proc/1/fd/1"))).stderr
    await box.exec(sh("kill -INT 1; kill -TERM 1; kill -STOP 1; kill -KILL 1"))
    assert (await box.exec(["true"])).status == 0


async def test_files_make_the_round_trip_and_belong_to_each_side(box, tmp_path):
    workspace = Workspace(tmp_path / "C: my project")
    workspace.write("pkg/é b.py", b"\xff\r\n")
    await box.write(workspace.snapshot())
    assert (await box.exec(sh("echo more >> 'pkg/é b.py' && : > pkg/new"))).status == 0
    workspace.restore(await box.read())
    assert workspace.snapshot() == {"pkg/é b.py": b"\xff\r\nmore\n", "pkg/new": b""}
    assert (workspace.root / "pkg/new").stat().st_uid == tmp_path.stat().st_uid


async def test_a_rewritten_module_is_not_served_from_old_bytecode(box):
    for digit in "12":
        await box.write({"module.py": f"print({digit})".encode()})
        assert (await box.exec(python("import module"))).stdout.strip() == digit


async def test_only_regular_authored_files_are_read(box):
    await box.exec(sh("ln -s /etc/passwd link; ln -s /etc dir; mkfifo pipe; mkdir __pycache__; touch __pycache__/x ok"))
    assert await box.read() == {"ok": b""}
    assert await box.read("/tmp/absent") == {}


async def test_reading_is_capped(box):
    await box.exec(python("open('sparse', 'w').truncate(2**40)"))
    with pytest.raises(WorkspaceError, match="past the limit"):
        await box.read()


async def test_writing_replaces_whatever_is_in_the_way(box):
    await box.exec(sh("ln -s /tmp a; mkfifo b; mkdir -p c/d e; chmod 0 c/d e; touch f"))
    files = {"a/x": b"1", "b": b"2", "c": b"3", "e/x": b"4", "f/x": b"5"}
    await box.write(files)
    assert await box.read() == files
    assert await box.read("/tmp") == {}


@pytest.mark.parametrize("path", ["../x", "/tmp/x", "a/../../x", "", "a//b", "./a", "a\0"])
async def test_paths_must_be_plain(box, path):
    with pytest.raises(WorkspaceError, match="plain relative path"):
        await box.write({path: b""})


async def test_nothing_survives_a_reset(box):
    litter = """
import ctypes, os
for folder in ('/work', '/tmp', '/dev/shm'):
    open(folder + '/.hidden', 'w')
ctypes.CDLL(None).shmget(7, 64, 0o1600)
for _ in range(2500):
    os.mkdir('deep'); os.chdir('deep')
os.chmod('/work/deep', 0)
"""
    assert (await box.exec(python(litter))).status == 0
    running = box.spawn(sh(DAEMON + "sleep 600"))
    await box.reset()
    assert (await running.wait()).status == 137
    assert (await box.exec(sh("find /work /tmp /dev/shm -mindepth 1; tail -n +2 /proc/sysvipc/shm"))).stdout == ""
    assert await others(box) == 0


async def test_a_dead_container_is_an_error(engine, base):
    async with Container.start(engine, base) as box:
        running = box.spawn(["sleep", "600"])
        engine.client.remove(box.id)
        for attempt in (running.wait(), box.exec(["true"]), box.read()):
            with pytest.raises(SandboxError, match=engine.client.endpoint):
                await attempt


async def test_a_container_expires(engine, base):
    async with Container.start(engine, base, Limits(lifetime=0.2)) as box:
        with pytest.raises(SandboxError, match="lifetime"):
            await box.exec(["sleep", "600"])
