import resource

import pytest

from roles.core.events import Told
from roles.core.log import Log, UnreadableLog, read


@pytest.fixture
def path(tmp_path):
    log = Log(tmp_path / "events.jsonl")
    for text in ("один\u2028line", "half a pair \ud83d"):
        log.append(Told(agent="a", text=text, at=1))
    return log.path


def test_events_come_back_as_they_went_in(path):
    assert [event.text for event in read(path)] == ["один\u2028line", "half a pair \ud83d"]


def test_a_log_cut_at_any_byte_gives_the_events_that_are_whole(path):
    content, whole = path.read_bytes(), read(path)
    for end in range(content.index(b"\n") + 1, len(content)):
        path.write_bytes(content[:end])
        assert read(path) == whole[: content[:end].count(b"\n") - 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"trivet_log": 99}\n', "newer"), (b"", "not a Trivet log"), (b"[1]\n", "not a Trivet log")],
)
def test_other_files_are_refused_with_the_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(UnreadableLog, match=cause):
        read(path)


def test_a_line_that_did_not_fit_on_the_disk_does_not_spoil_the_log(tmp_path):
    log, limits = Log(tmp_path / "log"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            log.note("x" * 2**23)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    log.note("Room again.")
    assert [event.text for event in read(log.path)] == ["Room again."]
