"""A job whose architect gives no spec fails after four replies and starts no container, so most tests use those."""

import csv
import json
import os
import signal
from pathlib import Path

import pytest

from pipeline import records
from pipeline.batch import work
from pipeline.batch.journal import Journal
from pipeline.runs import data_folder
from roles.core.model import Reply, message
from roles.models.embedded import Embedded
from roles.models.pace import Pacer
from tests.support import calc
from tests.support.llm import Refuse, Say

HIDDEN = """import subprocess
import sys

from solution import double


def test_doubles_a_canary():
    assert double(987654) == 1975308


def test_runs_as_a_command():
    assert subprocess.check_output([sys.executable, "-m", "solution", "4", "5"]) == b"9\\n"
"""
OVERFITTED = calc.CORE.replace("a * 2", "a * 2 if a < 1000 else 0")
RESULTS = Path("jobs-results")


def jobs(*ids):
    return {"jobs.jsonl": [{"id": id_, "description": f"Job {id_}."} for id_ in ids]}


def summary():
    return json.loads((RESULTS / "summary.json").read_text())


def column(name):
    return [job[name] for job in summary()["jobs"]]


def test_hidden_tests_compare_models_unseen_and_a_stopped_batch_repeats_no_call(lay, batch, server, base):
    lay({"jobs.jsonl": [{"id": "a/b", "description": calc.DESCRIPTION, "hidden_tests": "h"}], "h/test_h.py": HIDDEN})

    def engineer(body):
        return calc.code() if body["model"] == "good" else calc.code(OVERFITTED)

    server.script(architect=[calc.spec()] * 2, engineer=[engineer] * 2, tester=[calc.suite()] * 2)
    models = ("openai/good", "openai/sly")
    assert batch("--jobs=1", "--budget-tokens=1", models=models).exit_code == 4
    assert (column("status"), column("solved")) == (["stopped", "waiting"], [None, None])

    done = batch(models=models)
    assert done.exit_code == 1, done.output
    assert {role: len(bodies) for role, bodies in server.requests.items()} == {
        "architect": 2,
        "engineer": 2,
        "tester": 2,
    }
    assert (column("status"), column("solved"), column("false_pass")) == (["pass"] * 2, [True, False], [False, True])
    assert "test_doubles_a_canary" in column("reason")[1]
    assert [line.split()[:10] for line in done.stdout.splitlines()[1:3]] == [
        ["openai/good", "1", "1", "0", "0", "0", "1", "of", "1", "0"],
        ["openai/sly", "1", "1", "0", "0", "0", "0", "of", "1", "1"],
    ]
    reports = [records.find(id_).report for id_ in column("run_id")]
    assert [report.usage.output for report in reports] == column("output_tokens") == [300, 300]
    assert Path(reports[0].output_dir) == (RESULTS / "projects/openai-good/a-b").resolve()
    assert (RESULTS / column("project")[1] / "adder/core.py").read_text() == OVERFITTED
    kept = (path for folder in (data_folder(), RESULTS / "projects") for path in folder.rglob("*") if path.is_file())
    assert b"canary" not in b"".join(path.read_bytes() for path in kept) + json.dumps(server.requests).encode()

    assert batch(models=models).stdout == done.stdout
    assert len(server.headers) == 6


def test_a_bug_or_a_refusal_costs_only_its_own_job_until_the_next_time(lay, batch, server, base, monkeypatch):
    lay(jobs("refused", "buggy", "plain"))
    server.script(architect=[Refuse(401)])
    monkeypatch.setenv("OTHER_API_KEY", "sk-not-to-be-shown")
    carry_out = work.carry_out

    async def buggy(job, run):
        async def crash():
            raise KeyError("sk-not-to-be-shown")

        return await (run.conduct(crash()) if "buggy" in job.description else carry_out(job, run))

    with monkeypatch.context() as patch:
        patch.setattr(work, "carry_out", buggy)
        assert batch("--jobs=1").exit_code == 3
    assert column("status") == ["error", "error", "fail"]
    assert column("reason")[1].startswith("Unexpected KeyError('<OTHER_API_KEY>') at test_command.py")
    assert batch().exit_code == 1
    assert column("output_tokens") == [400] * 3


def test_a_job_at_its_own_cap_fails_and_one_that_the_batchs_money_misses_waits(lay, batch, base):
    lay(jobs("a", "b", "c", "d"))
    done = batch("--jobs=1", "--price=0,10000", "--job-usd=2", "--budget-usd=5")  # a dollar a reply
    assert (column("status"), column("cost")) == (["fail", "fail", "stopped", "waiting"], [2, 2, 1, 0])
    assert summary()["models"][0].items() >= {"failed": 2, "unfinished": 2, "cost": 5}.items()
    assert "No further job starts: the budget of $5 is spent" in done.stderr


def test_an_interrupted_batch_keeps_its_summary_and_goes_on(lay, batch, server, base):
    def interrupt(body):
        os.kill(os.getpid(), signal.SIGINT)
        return Say("Too late.", delay=1)

    lay(jobs("a", "b"))
    server.script(architect=[Say("One."), interrupt])
    assert batch("--jobs=1").exit_code == 130
    assert (column("status"), column("output_tokens")) == (["stopped", "waiting"], [100, 0])
    run_id = column("run_id")[0]
    with (RESULTS / "batch.jsonl").open("a") as file:
        file.write('{"id": "cut sho')
    batch()
    assert (column("status"), column("run_id")[0]) == (["fail", "fail"], run_id)


def test_a_run_that_is_asked_to_stop_does_not_stop_the_batch(lay, batch, server, base):
    def stop(body):
        next(records.records()).stop()
        return Say("Too late.", delay=5)

    lay(jobs("a", "b"))
    server.script(architect=[stop])
    batch("--jobs=1")
    assert column("status") == ["stopped", "fail"]


def test_jobs_share_one_pace_which_hears_of_a_rate_limit(lay, batch, server, base, monkeypatch):
    admitted, held = [], []

    async def admit(self, tokens):
        admitted.append(self)

    async def hold(self, seconds):
        held.append(self)

    monkeypatch.setattr(Pacer, "admit", admit)
    monkeypatch.setattr(Pacer, "hold", hold)
    lay(jobs("a", "b"))
    server.script(architect=[Refuse(429, "Slow down", {"retry-after": "0"})])
    assert "Slow down" in batch().stderr
    assert admitted == held * 9


def test_an_embedded_model_is_loaded_once(lay, batch, base, monkeypatch):
    class Weights:
        window = 100_000

        async def complete(self, request):
            return Reply(message=message("assistant", "No."))

    async def load(name, max_tokens, notify):
        loaded.append(name)
        return Weights()

    loaded = []
    monkeypatch.setattr(Embedded, "open", load)
    lay(jobs("a", "b", "c"))
    batch(models=["local"])
    assert (loaded, column("status")) == (["local"], ["fail"] * 3)


def test_text_stays_text_in_the_csv(lay, batch, base):
    lay(jobs("=1+1", 'caf\u00e9, "au"\nlait'))
    assert json.loads(batch("--json").stdout) == summary()
    with (RESULTS / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["'=1+1", 'caf\u00e9, "au"\nlait']


def test_jobs_can_be_added_but_not_changed(lay, batch, server, base):
    lay(jobs("a"))
    batch()
    lay(jobs("b", "a"))
    batch()
    assert (column("status"), len(server.headers)) == (["fail", "fail"], 8)
    assert "other settings" in batch("--max-iterations=5").stderr
    lay({"jobs.jsonl": [{"id": "a", "description": "Something else."}]})
    assert "another description" in batch().stderr


@pytest.mark.parametrize(
    ("files", "options", "complaint"),
    [
        ({"jobs.jsonl": '{"description": "A"}\n{'}, [], "line 2"),
        ({"jobs-results/mine.txt": "Mine."}, [], "not empty"),
        ({"jobs-results/batch.jsonl": '{"description": "Mine."}'}, [], "not the state of a batch"),
        ({"jobs-results/batch.jsonl": [{"trivet_batch": 2}]}, [], "newer Trivet"),
        ({"jobs-results/batch.jsonl": [{"trivet_batch": 1}, {}]}, [], "damaged"),
        ({}, ["--jobs=0"], "above 0"),
        ({}, ["--budget-usd=nan"], "above 0"),
        ({}, ["--model=anthropic/other"], "keys of several providers"),
        ({}, ["--model=openai/other", "--price=1,2"], "every model"),
    ],
)
def test_bad_input_is_refused_before_any_call_and_loses_nothing(lay, batch, server, files, options, complaint):
    lay(jobs("a") | files)
    before = {path: Path(path).read_bytes() for path in files}
    done = batch(*options)
    assert (done.exit_code, server.headers) == (2, [])
    assert complaint in done.stderr
    assert {path: Path(path).read_bytes() for path in files} == before


def test_one_folder_takes_one_batch_at_a_time(lay, batch):
    lay(jobs("a"))
    with Journal.open(RESULTS):
        assert "Another batch is running" in batch().stderr
