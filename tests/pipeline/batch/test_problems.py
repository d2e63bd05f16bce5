from pathlib import Path

import pytest

from pipeline.batch import problems
from pipeline.batch.problems import read_problems
from pipeline.errors import BadInput

TEST = "def test_it():\n    assert True\n"


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(lay):
    first = '{"id": 7, "description": "Caf\u00e9\u2028au\\r\\nlait"}'
    second = '{"description_file": "my texts/add up.txt", "hidden_tests": "../the tests"}'
    lay({"in here/clean.jsonl": f"{first}\n{second}\n", "in here/saved.jsonl": f"\ufeff{first}\r\n \r\n\r\n{second}"})
    lay({"in here/my texts/add up.txt": "\ufeffAdd.\r\n", "the tests/test_it.py": TEST})
    clean, saved = (read_problems(Path("in here", name)) for name in ("clean.jsonl", "saved.jsonl"))
    assert saved == clean
    assert [(each.id, each.description, len(each.hidden_tests)) for each in saved] == [
        ("7", "Caf\u00e9\u2028au\nlait", 0),
        ("add up", "Add.", 1),
    ]


def test_a_folder_gives_a_job_for_each_description(lay):
    lay({"f/b.md": "B", "f/a.v2.TXT": "A", "f/README.md": "No job.", "f/._b.md": b"\0", "f/logo.png": b"\0"})
    lay({"f/b.tests/test_seen.py": TEST, "f/b.hidden/test_unseen.py": TEST})
    a, b = read_problems(Path("f"))
    assert (a.id, a.tests, a.hidden_tests) == ("a.v2", {}, {})
    assert ([*b.tests], [*b.hidden_tests]) == (["tests/user/test_seen.py"], ["tests/user/test_unseen.py"])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("\n", "holds no job"),
        ('{"description": "A"}\n\n{"description": "B",}', "line 3: Invalid JSON"),
        ('[{"description": "A"}]', "one JSON object"),
        ('{"description": "A"}'.encode("utf-16"), "not UTF-8"),
        ([{"id": "a", "description": "A"}, {"id": " a", "description": "B"}], "line 2: the id 'a' is taken by .* 1"),
        ([{"description": "A", "hidden": "good"}], "no field 'hidden'"),
        ([{"id": "a"}], "either description or"),
        ([{"description": " "}], "is empty"),
        ([{"description": "A" * 300_000}], "256 KiB"),
        ([{"description_file": "gone.txt"}], "Cannot read .*gone.txt"),
        ([{"description_file": "a\0b"}], "line 1: .*null"),
        ([{"description": "A", "hidden_tests": "gone"}], r"line 1: \S*gone is not a folder"),
        ([{"description": "A", "hidden_tests": "broken"}], "test_it.py, line 1"),
        ([{"description": "A", "hidden_tests": "hollow"}], "no test function"),
        ([{"description": "A", "hidden_tests": "good/in"}, {"description": "B", "tests": "good"}], "not hidden"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(lay, content, complaint):
    lay({"jobs.jsonl": content, "good/in/test_it.py": TEST, "broken/test_it.py": "def (", "hollow/test_it.py": "x = 1"})
    with pytest.raises(BadInput, match=complaint):
        read_problems(Path("jobs.jsonl"))


@pytest.mark.parametrize(("other", "complaint"), [("a.md", "is taken"), ("aa.hidden/test_it.py", "no description")])
def test_a_folder_with_a_slip_of_a_name_is_refused(lay, other, complaint):
    lay({"f/a.txt": "A", f"f/{other}": TEST})
    with pytest.raises(BadInput, match=complaint):
        read_problems(Path("f"))


def test_a_file_past_the_limit_is_refused(lay, monkeypatch):
    monkeypatch.setattr(problems, "MAX_BYTES", 10)
    lay({"jobs.jsonl": [{"description": "A"}]})
    with pytest.raises(BadInput, match="past the limit"):
        read_problems(Path("jobs.jsonl"))
