"""`--review-spec`."""

import os
import sys
from pathlib import Path

import pexpect
import pytest

from pipeline import review
from pipeline.errors import BadInput
from pipeline.flow import carry_out
from pipeline.records import find
from pipeline.resuming import resume
from pipeline.runs import Job, Run
from pipeline.settings import Settings
from roles.spec import Spec
from tests.support import calc

DOUBTS = {"assumptions": ["Numbers are decimal."], "questions": ["May they be negative?"]}
JOB = Job(calc.DESCRIPTION, Settings())


async def test_no_code_is_paid_for_until_the_edited_spec_is_taken_up(server, base):
    server.script(architect=[calc.spec(**DOUBTS)], engineer=[calc.code()], tester=[calc.suite()])
    settings = Settings(model="openai/mock", api_base=server.url)
    paused = await carry_out(Job(calc.DESCRIPTION, settings, review=True), Run(settings.budget()))
    assert (paused.verdict, list(server.requests), find(paused.run_id).status) == ("paused", ["architect"], "paused")

    file = find(paused.run_id).folder / review.FILE
    text = file.read_text().replace("twice the number.", "twice the number, même négatif.")
    file.write_text(text.replace("packages: []", "packages: ['-e ./x']"))
    with pytest.raises(BadInput, match="Only a package's name"):
        await carry_out(*resume(find(paused.run_id), {}))

    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    report = await carry_out(*resume(find(paused.run_id), {}))
    assert (report.verdict, len(server.requests["architect"])) == ("pass", 1)
    assert all("même négatif" in server.seen_by(role) for role in ("engineer", "tester"))


def test_at_a_terminal_the_user_answers_the_architect_and_edits(server, base):
    server.script(architect=[calc.spec(**DOUBTS), calc.spec(summary="Adds negative numbers too.")])
    Path("problem.txt").write_text(calc.DESCRIPTION)
    flags = ["--description-file", "problem.txt", "--review-spec", "--model", "openai/mock", "--api-base", server.url]
    environment = os.environ | {"VISUAL": "sed -i s/negative/signed/"}
    terminal = pexpect.spawn(sys.executable, ["-m", "pipeline", *flags], env=environment, encoding="utf-8", timeout=120)
    for shown, typed in (("May they be negative", "Yes, they may."), ("Adds negative", "e"), ("Adds signed", "l")):
        terminal.expect(f"{shown}.*reply to the architect: ")
        terminal.sendline(typed)
    terminal.expect("trivet resume")
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), list(server.requests)) == (4, ["architect"])
    assert "Yes, they may." in server.seen_by("architect")


def test_the_file_gives_back_the_spec_as_typed(tmp_path):
    examples = [{"input": "a: b", "output": "one  \n  two\n"}, {"input": "--x", "output": "no", "status": 2}]
    spec, file = Spec.model_validate(calc.SPEC | {"examples": examples}), tmp_path / "spec.yaml"
    review.write(file, spec, "id")
    assert review.read(file, JOB) == (spec, "")
    file.write_text(file.read_text().replace("'no'", "007"))
    assert review.read(file, JOB)[0].examples[1].output == "007"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("behaviours:", "behaviors:", "no field `behaviors`"),
        ("the sum.", "this: a + b", "in quotes"),
        ("kind", "[", "YAML"),
    ],
)
def test_a_slip_in_the_file_is_named(tmp_path, old, new, complaint):
    review.write(file := tmp_path / "spec.yaml", Spec.model_validate(calc.SPEC), "id")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(BadInput, match=complaint):
        review.read(file, JOB)
