from roles.capabilities.files import FileTools
from roles.capabilities.undo import Undo
from tests.support.crew import call, crew_fixture, write  # noqa: F401


async def hire(crew):
    return await crew.hire(FileTools(crew.workspace), Undo(crew.workspace, crew.folder / "session"))


async def test_turns_are_taken_back_one_by_one_also_after_a_resume(crew):
    crew.put({"a": ""})
    agent = await hire(crew)
    await crew.turn(write("a", "1"), write("a", "2"), write("new/deep/b", "1"))
    await crew.turn(write("a", "3"))
    await crew.turn(write("a", "3"), call("list_files"))
    await agent.__aexit__()
    await hire(crew)
    assert await crew.command("/undo") == "Put back as before: a."
    assert crew.files() == {"a": "2", "new/deep/b": "1"}
    await crew.command("/undo")
    assert (crew.files(), (crew.root / "new").exists()) == ({"a": ""}, False)
    assert await crew.command("/undo") == "There is nothing to undo."
    await crew.turn()
    assert "Put back as before: a, new/deep/b." in crew.seen_by()


async def test_the_users_own_edits_stay(crew):
    crew.put(dict.fromkeys(["later", "between", "deleted", "plain"], "0"))
    await hire(crew)
    await crew.turn(
        *(write(path, "1") for path in ("later", "between", "deleted", "plain", "new/a")),
        lambda: crew.put({"between": "user"}),
        call("edit_file", path="between", edits=[{"old": "user", "new": "user 2"}]),
    )
    crew.put({"later": "user", "new/b": "user"})
    (crew.root / "deleted").unlink()
    assert (await crew.command("/undo")).endswith("changed by someone else: between, deleted, later.")
    assert crew.files() == {"later": "user", "between": "user", "plain": "0", "new/b": "user"}


async def test_a_path_that_has_become_a_link_is_left_alone(crew):
    await hire(crew)
    await crew.turn(write("a/x", "1"))
    (crew.root / "a").rename(crew.root / "b")
    (crew.root / "a").symlink_to("b")
    await crew.command("/undo")
    assert crew.files() == {"b/x": "1"}
