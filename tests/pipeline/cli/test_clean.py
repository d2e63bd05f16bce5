"""`trivet clean`. Each test has a ledger of its own, so it can remove only the images that it made."""

import asyncio
import os
import secrets
import time
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from pipeline.cli.clean import clean
from pipeline.events import Started
from pipeline.report import Report
from pipeline.runs import Run, data_folder, runs_folder
from roles.core.budget import Budget
from sandbox.container import created
from sandbox.engine import Engine
from sandbox.images import prebuild, with_wheels
from validation.imports.cache import Shelf
from validation.imports.index import Index

KEY = "0123456789abcdef"


@pytest.fixture(autouse=True)
def cache(clean_slate, base, tmp_path, monkeypatch):
    # Not by XDG_CACHE_HOME, which only Linux heeds.
    monkeypatch.setattr("sandbox.engine.user_cache_path", lambda _: tmp_path / "locks")
    os.environ["TRIVET_CACHE_DIR"] = str(tmp_path / "cache")
    return tmp_path / "cache"


async def command(*arguments):
    app = typer.Typer()
    app.command()(clean)
    # On this thread the command could not have a loop of its own, and on another it cannot handle signals.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.cli.outcome.wait_for", asyncio.run)
        return await asyncio.to_thread(CliRunner().invoke, app, arguments, catch_exceptions=False)


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("content")
    return path


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 31 * 24 * 3600,) * 2)


def begin():
    run = Run(Budget())
    run.log.append(Started(description="A thing."))
    return run


async def finished(delivered_to=None, **fields):
    run = begin()

    async def work():
        return Report(verdict="pass", output_dir=str(delivered_to or kept), **fields)

    kept = run.keep({"main.py": b""})
    await run.conduct(work())
    return run.folder


async def test_old_runs_go_and_all_else_stays():
    project = put(Path("project/main.py"))
    old, only_copy, live = await finished(project.parent.absolute()), await finished(), begin()
    revision = await finished(project.parent.absolute(), diff="--- a/main.py")
    (old / "link").symlink_to(project.parent.absolute())
    others = ["sessions/20200101-000000-abcdef/events.jsonl", "memory.sqlite", "schedules/schedules.sqlite"]
    others += ["runs/marathon/events.jsonl", "runs/20200101-000000-abcdef/events.jsonl", "runs/notes.txt"]
    staying = [project, live.log.path, *(put(data_folder() / name) for name in others)]
    age(data_folder())
    staying.append(await finished("/elsewhere"))

    before = set(data_folder().rglob("*"))
    dry = await command("--dry-run")
    assert (old.name in dry.stdout, "would remove 1 (" in dry.stdout) == (True, True)
    assert set(data_folder().rglob("*")) == before

    assert "kept 2 (" in (await command()).stdout
    assert (old.exists(), only_copy.exists(), revision.exists()) == (False, True, True)
    await command("--irreplaceable")
    assert not only_copy.exists() and not revision.exists()
    assert all(path.exists() for path in staying)


async def test_old_cache_entries_go_once_nothing_is_at_work(cache, tmp_path):
    index = Index.configured().cache
    Shelf(index / "pages", str).put("old", "page")
    ours = [index / "files" / (KEY * 2) / "a.whl", index / "uv/simple/a", cache / "models-v1" / KEY / "model.uqff"]
    ours = [*map(put, ours), put(cache / "models-v1/tmpab12cd_3/model/half"), *index.glob("pages/*")]
    foreign = ["notes.txt", "models-v1/mine/model.uqff", "imports-v1/mine/uv/a", "huggingface/hub/blob"]
    staying = [*(put(cache / name) for name in foreign), put(tmp_path / "linked/model.uqff")]
    (cache / "models-v1" / KEY[::-1]).symlink_to(tmp_path / "linked")
    age(tmp_path)
    staying.append(put(index / "files" / (KEY[::-1] * 2) / "new.whl"))

    async with Engine.connect():
        assert "another Trivet is at work" in (await command()).stdout
    assert "would remove 5 (" in (await command("--dry-run")).stdout
    assert all(path.exists() for path in ours)
    assert "removed 5 (" in (await command()).stdout
    assert [path.exists() for path in (*ours, *staying)] == [False] * len(ours) + [True] * len(staying)


async def test_without_an_engine_the_rest_is_still_cleaned(tmp_path):
    await finished("/elsewhere")
    os.environ["DOCKER_HOST"] = f"unix://{tmp_path}/none.sock"
    assert (await command("--days", "0")).exit_code == 3
    assert not list(runs_folder().iterdir())


async def test_an_image_goes_only_if_it_is_ours_old_and_needed_by_nothing(engine, base, tmp_path):
    api, salt = engine.client._api, secrets.token_hex(8)

    async def make(connection, name):
        on = replace(base, homemade=name == "named")
        return await with_wheels(connection, on, [put(tmp_path / f"{name}-{salt}.whl")])

    async def left():
        return {name for name, image in images.items() if await engine.has_image(image.ref)}

    async with Engine.connect() as maker:
        names = ("idle", "named", "built on", "started", "tagged", "in use")
        images = {name: await make(maker, name) for name in names}
        await prebuild(maker, {"Dockerfile": b"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nENV A=1\nENV B=2"}, images["idle"])
    idle = api.inspect_image(images["idle"].ref)["Id"]
    users_own = [f"trivet-packages:{salt}", f"trivet-setup:{salt}"]
    api.tag(images["tagged"].ref, *users_own[0].split(":"))
    async with created(engine, images["built on"].ref, {}, command=["true"]) as container:
        api.commit(container, *users_own[1].split(":"))
    try:
        assert "Images: removed nothing" in (await command()).stdout
        async with Engine.connect() as live, created(engine, images["started"].ref, {}, command=["true"]):
            await make(live, "in use")
            assert "Images: would remove 2 (" in (await command("--days", "0", "--dry-run")).stdout
            assert await left() == set(images)
            assert "Images: removed 2 (" in (await command("--days", "0")).stdout
        assert await left() == set(images) - {"idle"}
        assert [await engine.has_image(name) for name in (idle, *users_own)] == [False, True, True]
    finally:
        for name in users_own:
            api.remove_image(name)
        await command("--days", "0", "--irreplaceable")
    assert (await left(), await engine.has_image(base.ref)) == (set(), True)
