import pytest

from roles.core.model import Stalled
from tests.support.llm import calls, writes

CODE = "def first():\n    return 1  \n\n\ndef second():\n    return 2\n"


def edit(path, *pairs):
    return calls(("edit_file", {"path": path, "edits": [{"old": old, "new": new} for old, new in pairs]}))


@pytest.mark.parametrize("path", ["`pkg/app.py`", "[pkg/app.py]", "./pkg/app.py", "/work/pkg/app.py", "pkg\\app.py"])
async def test_decoration_around_a_path_is_dropped(rig, path):
    await rig.run(writes({path: CODE}))
    assert (rig.root / "pkg/app.py").read_text() == CODE


async def test_a_trailing_slash_is_a_folder(rig):
    await rig.run(writes({"pkg/": CODE}))
    assert "is a folder" in rig.results[0].text
    assert not any(rig.root.iterdir())


async def test_python_is_unwrapped_and_other_files_are_stored_unchanged(rig):
    readme, documented = "Use:\n```sh\na\n```\nor\n```sh\nb\n```\n", '"""\n```\nx\n```\n"""\n'
    await rig.run(writes({"app.py": f"Here it is:\n```python\n{CODE}```", "README.md": readme, "doc.py": documented}))
    assert {path.name: path.read_text() for path in rig.root.iterdir()} == {
        "app.py": CODE,
        "README.md": readme,
        "doc.py": documented,
    }


async def test_edits_apply_in_any_order_and_despite_trailing_spaces(rig):
    (rig.root / "a.py").write_text(CODE)
    await rig.run(edit("a.py", ("return 2", "return 20"), ("    return 1\n\n", "    return 10\n\n")))
    assert (rig.root / "a.py").read_text() == "def first():\n    return 10\n\n\ndef second():\n    return 20\n"


@pytest.mark.parametrize(
    ("pairs", "complaint"),
    [
        ([("return 2", "return 3"), ("def secnd():\n    return 2", "")], "closest lines are:\ndef second():"),
        ([("return", "yield")], "occurs 2 times"),
        ([("def first", "def one"), ("first()", "first(x)")], "overlap"),
        ([("def first():", "def first(:")], "not valid Python"),
    ],
)
async def test_a_failed_edit_changes_nothing(rig, pairs, complaint):
    (rig.root / "a.py").write_text(CODE)
    await rig.run(edit("a.py", *pairs))
    assert complaint in rig.results[0].text
    assert {path.name: path.read_text() for path in rig.root.iterdir()} == {"a.py": CODE}


async def test_failing_edits_are_not_tried_for_ever(rig):
    (rig.root / "a.py").write_text(CODE)
    with pytest.raises(Stalled, match="Not found"):
        await rig.run(*(edit("a.py", (f"absent {number}", "")) for number in range(9)))


async def test_an_edit_keeps_other_bytes_and_line_endings(rig):
    (rig.root / "a.txt").write_bytes(b"caf\xe9\r\none\r\ntwo\r\nend")
    await rig.run(edit("a.txt", ("one\ntwo", "1\n2")), calls(("read_file", {"path": "a.txt"})))
    assert (rig.root / "a.txt").read_bytes() == b"caf\xe9\r\n1\r\n2\r\nend"


async def test_a_rewrite_that_leaves_code_out_is_refused(rig):
    long = "".join(f"def f{number}():\n    return {number}\n" for number in range(100))
    (rig.root / "a.py").write_text(long)
    await rig.run(writes({"a.py": "def f0():\n    return -1\n\n# remaining functions as before\n"}))
    assert "remaining functions as before" in rig.results[0].text
    assert (rig.root / "a.py").read_text() == long


async def test_nothing_outside_the_workspace_or_secret_can_be_reached(rig):
    outside = rig.root.parent / "outside"
    outside.mkdir()
    (outside / "x").write_text("private")
    (rig.root / "out").symlink_to(outside)
    (rig.root / "link").symlink_to(outside / "x")
    (rig.root / ".env").write_text("KEY=private")
    paths = ["out/x", "link", "../outside/x", str(outside / "x"), ".env", "a\0b"]
    attempts = [(name, {"path": path, "content": "spoilt"}) for name in ("read_file", "write_file") for path in paths]
    await rig.run(calls(*attempts, ("search_files", {"text": "priv"}), ("list_files", {})))
    assert [result.ok for result in rig.results[:12]] == [False] * 12
    assert [result.text for result in rig.results[12:14]] == ["No line holds that text.", "No files."]
    assert (outside / "x").read_text() == "private"


async def test_a_grant_is_checked_on_the_real_path(rig):
    await rig.run(writes({"pkg/../tests/test_a.py": "x = 1"}), writable=("pkg/*",))
    assert "may not write tests/test_a.py" in rig.results[0].text


async def test_a_long_file_is_read_in_pages(rig):
    (rig.root / "a.txt").write_text("".join(f"line {number}\n" for number in range(1, 10_001)))
    await rig.run(calls(("read_file", {"path": "a.txt"}), ("read_file", {"path": "a.txt", "first_line": 9_999})))
    assert rig.results[0].text.endswith("of 10000]")
    assert rig.results[1].text == "line 9999\nline 10000"


async def test_a_broken_module_is_not_mistaken_for_the_example_in_its_docstring(rig):
    module = '"""Use:\n```python\nimport a\n```\n"""\nx = (\n'
    await rig.run(writes({"a.py": module, "[slug].tsx": "x"}))
    assert {path.name: path.read_text() for path in rig.root.iterdir()} == {"a.py": module, "[slug].tsx": "x"}
