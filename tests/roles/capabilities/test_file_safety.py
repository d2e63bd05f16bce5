import os

import pytest

from roles.capabilities.files import FileTools
from tests.support.crew import ASKING, call, crew_fixture, write  # noqa: F401
from tests.support.llm import Say, calls


def edit(path, old, new):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


async def test_the_user_sees_the_real_diff(crew):
    crew.put({"a": "one\ntwo"})
    await crew.hire(FileTools(crew.workspace), grants=ASKING)
    await crew.turn(edit("a", "one", "1"), edit("a", "absent", ""), write("b.py", "Here:\n```python\nx = 1\n```"))
    assert [question.preview for question in crew.user.questions] == [
        "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-one\n+1\n two\n\\ No newline at end of file\n",
        "--- /dev/null\n+++ b/b.py\n@@ -0,0 +1 @@\n+x = 1\n",
    ]
    assert crew.files() == {"a": "one\ntwo"}


@pytest.mark.parametrize("before", [{}, {"a": "old"}])
async def test_an_edit_made_while_the_question_is_open_is_not_overwritten(crew, before):
    crew.put(before)
    crew.user.answers = [lambda: crew.put({"a": "user"}) or "once"]
    await crew.hire(FileTools(crew.workspace), grants=ASKING)
    assert await crew.turn(write("a")) == ["The user has changed a meanwhile. Read it again first."]
    assert crew.files() == {"a": "user"}


async def test_a_file_that_the_user_changed_must_be_read_again_before_a_rewrite(crew):
    await crew.hire(FileTools(crew.workspace))
    await crew.turn(write("a", "1"), lambda: crew.workspace.write("a", b"by a command"), write("a", "2"))
    crew.put({"a": "2 user"})
    await crew.turn(edit("a", "2", "3"), write("a", "4"), call("read_file", path="a"), write("a", "5"))
    assert [result.ok for result in crew.results()] == [True, True, True, False, True, True]


async def test_a_denied_file_cannot_be_read_by_any_tool_or_through_a_link(crew):
    crew.put({"private/a": "hush", "public": "hush hush"})
    (crew.root / "link").symlink_to("private/a")
    await crew.hire(FileTools(crew.workspace), deny=["read(private/*)"])
    reads = [("read_file", {"path": path}) for path in ("private/a", "link", "x/../private/a")]
    attempts = calls(*reads, *edit("private/a", "h", "").calls, ("list_files", {}), ("search_files", {"text": "hush"}))
    results = await crew.turn(attempts)
    assert results == [*["The user's rule `read(private/*)` forbids this."] * 4, "public", "public:1: hush hush"]


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        (b"caf\xe9\r\none\r\n", edit("a", "\none", "\n1\n2"), b"caf\xe9\r\n1\r\n2\r\n"),
        (b"caf\xe9\r\none\r\n", edit("a", "one", "th\u00e9"), None),
        (b"caf\xe9\r\none\r\n", write("a", "caf?\n1\n"), None),
        ("one\n".encode("utf-16"), write("a", "1\n"), None),
        (b"\xef\xbb\xbfone\r\n", write("a", "\u00e9\n2\n"), b"\xef\xbb\xbf\xc3\xa9\r\n2\r\n"),
        (b"a\r\nb\nc\nd\n", edit("a", "c", "1\n2"), b"a\r\nb\n1\n2\nd\n"),
    ],
)
async def test_encoding_and_line_endings_are_kept_or_the_change_is_refused(crew, before, change, after):
    crew.put({"a": before})
    await crew.hire(FileTools(crew.workspace))
    await crew.turn(change, Say("Done."))
    assert (crew.results()[0].ok, (crew.root / "a").read_bytes()) == (bool(after), after or before)


async def test_odd_files_do_not_stop_a_search_or_hang_a_read(crew):
    crew.put({"a.bin": b"word\0", "b": b"\xef\xbb\xbfword \xff"})
    os.mkfifo(crew.root / "pipe")
    await crew.hire(FileTools(crew.workspace))
    results = await crew.turn(call("search_files", text="word"), call("read_file", path="pipe"), write("pipe"))
    assert results == ["b:1: word \ufffd", *["pipe is not a regular file."] * 2]
