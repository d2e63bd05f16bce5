"""The summary that the web view shows and each run keeps."""

import re
import subprocess
import sys

from pipeline import summary
from pipeline.events import Ended, Judged, Specified, Started
from pipeline.report import Remark, Report
from pipeline.summary.changes import of_diff
from pipeline.summary.timeline import FINEST, Span, timeline
from roles.core.events import Replied, Returned, Told
from roles.core.model import Reply
from roles.spec import Spec
from tests.support import calc
from tests.support.web import MARKUP, recorded
from validation.gate import Evidence, Verdict

DIFF = """--- a/query.sql
+++ b/query.sql
@@ -1 +1 @@
--- a comment
+++ not a file
\\ No newline at end of file
Binary file logo.png differs
--- /dev/null
+++ b/empty.py
--- a/old.py
+++ /dev/null
@@ -1 +0,0 @@
-gone
"""
CALL = Reply(message={"tool_calls": [{"id": "1", "function": {"name": "finish"}}]})


def judged(iteration, score, at=0, **files):
    verdict = Verdict(passed=score == 100, score=score)
    return Judged(
        at=at, iteration=iteration, verdict=verdict, evidence=Evidence(), examples={}, versions={}, files=files
    )


def saved(*events):
    record = recorded(*events)
    summary.save(record)
    return (record.folder / "report.html").read_text("utf-8")


def turn(agent, told, replied, returned):
    result = Returned(agent=agent, at=returned, call_id="1", caption="finish", text="", ok=True)
    return Told(agent=agent, at=told, text=""), Replied(agent=agent, at=replied, reply=CALL), result


def test_the_file_stands_alone_and_holds_only_text():
    report = Report(verdict="fail", reasons=(MARKUP,), failing=(Remark(id=MARKUP, why=MARKUP),), commands=(MARKUP,))
    spec = Spec(**calc.SPEC | {"summary": MARKUP, "behaviours": [f"`{MARKUP}` {MARKUP}"]})
    start = Started(description=MARKUP, models={"engineer": MARKUP}, rules={"pass_threshold": MARKUP})
    events = Specified(spec=spec), *turn(MARKUP, 1, 2, 3), judged(1, 0, **{MARKUP: f"{MARKUP}\udcff"})
    html = saved(start, *events, Ended(report=report))
    assert "&lt;marquee&gt;" in html
    assert not re.search(r'<(img|script|marquee|link|a)\b|onerror="|url\(|@import', html)


def test_of_a_repeated_iteration_the_later_one_holds():
    start = Started(description="Again.")
    html = saved(start, judged(1, 10, a="1"), judged(2, 20, a="2"), Ended(), start, judged(2, 100, a="3"))
    assert re.findall(r"(\d+)%, (\w+)", html.partition("<body")[2]) == [("10", "fail"), ("100", "pass")]
    assert re.findall(r'data-mark="[+-]">(.*)', html) == ["-1", "+3", "+1"]


def test_a_scheduled_run_shows_its_reasons():
    ending = Ended(report=Report(verdict="fail", reasons=("A pin is gone.",)))
    html = saved(Started(task="scheduled", description="Check."), ending)
    assert re.findall(r'<section id="(\w+)', html) == ["reasons", "description"]
    assert "A pin is gone." in html


def test_a_revision_shows_its_own_diff_and_the_tests_it_retires():
    report = Report(verdict="pass", diff=DIFF, retired=(Remark(id="test_old", why="It is to change."),))
    html = saved(Started(task="revise", description="Change."), judged(1, 100, a="1"), Ended(report=report))
    assert re.findall(r'<section id="([\w-]+)', html) == ["timeline", "scores", "retired", "revision", "description"]


def test_a_diff_is_split_only_at_its_files():
    counts = [(each.title, each.count("+"), each.count("-")) for each in of_diff(DIFF)]
    assert counts == [("query.sql", 1, 1), ("Binary file logo.png differs", 0, 0), ("empty.py", 0, 0), ("old.py", 0, 1)]


def test_the_timeline_gives_idle_roles_time_to_the_gate_and_skips_a_pause():
    first = Started(at=0, description=""), Specified(at=0, spec=Spec(**calc.SPEC)), *turn("engineer", 0, 4, 5)
    resumed = judged(1, 0, at=8), Started(at=900, description=""), Told(agent="engineer", at=900, text="")
    drawn = timeline([*first, *resumed], now=902)
    assert drawn.seconds == 10
    assert [(span.kind, span.start, span.end) for span in drawn.lanes["engineer"]] == [
        ("model", 0, 4),
        ("tools", 4, 5),
        ("model", 8, 10),
    ]
    assert Span("gate", "fail", 5, 8) in drawn.lanes["gate"]


def test_a_long_timeline_has_a_bounded_number_of_spans():
    events = [event for at in range(0, 9000, 3) for event in turn("engineer", at, at + 1, at + 2)]
    assert len(timeline(events, None).lanes["engineer"]) <= FINEST + 1


def test_a_report_that_cannot_be_written_costs_no_verdict():
    record = recorded(Started(description="Blocked."), Ended(report=Report(verdict="pass")))
    (record.folder / "report.html").mkdir()
    summary.save(record)
    assert record.status == "pass"


def test_saving_needs_no_web_server():
    check = "import sys, pipeline.summary; sys.exit('starlette' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
