import json
import socket
import time
from collections import Counter
from pathlib import Path

import pytest

from pipeline import records
from pipeline.events import Specified
from roles.core import log
from tests.support import calc
from tests.support.cluster import ray_cluster
from tests.support.llm import Say

HIDDEN = "from solution import add\n\n\ndef test_add():\n    assert add(20, 22) == 42\n"


def test_every_job_ends_once_though_a_node_is_killed(lay, trivet, server, base):
    real = {"id": "real", "description": calc.DESCRIPTION, "hidden_tests": "hidden"}
    vague = [{"id": f"vague {number}", "description": "Something."} for number in range(4)]
    lay({"jobs.jsonl": [real, *vague], "hidden/test_add.py": HIDDEN})
    asked = Counter()

    def architect(body):
        asked[kind := "real" if "adds two whole numbers" in json.dumps(body) else "vague"] += 1
        return calc.spec() if kind == "real" else Say("I cannot tell.")

    def kill_its_node(body):
        while not (begun := [each.id for each in records.records() if log.first(each.log, Specified)]):
            time.sleep(0.05)  # until the caller has its copy of the spec
        cluster.kill(next(name for name in nodes if any((cluster.folder / name).glob(f"*/{begun[0]}"))))
        return Say(delay=600)

    server.script(architect=[architect] * 30, engineer=[kill_its_node, calc.code()], tester=[calc.suite()] * 2)
    nodes = {name: {"OPENAI_API_KEY": f"sk-secret-of-{name}"} for name in ("one", "two")}
    with ray_cluster(**nodes) as cluster:
        options = ["--ray", cluster.address, "--model=openai/mock", "--api-base", server.url, "--jobs=2", "--json"]
        done = trivet("batch", "jobs.jsonl", *options, **cluster.environment, OPENAI_API_KEY="sk-secret-of-caller")
        logs = cluster.logs()

    assert "The worker of job real was lost." in done.stderr
    assert [(job["status"], job["solved"]) for job in done.json["jobs"]] == [("pass", True), *[("fail", None)] * 4]
    lines = [json.loads(line) for line in Path("jobs-results/batch.jsonl").read_text().splitlines()[1:]]
    assert sorted(line["id"] for line in lines if line["status"] != "stopped") == [job["id"] for job in (real, *vague)]
    assert asked == {"real": 1, "vague": 16}
    assert [path.name for path in Path("jobs-results/projects/openai-mock").iterdir()] == ["real"]
    record = records.find(done.json["jobs"][0]["run_id"])
    assert Path(record.report.output_dir, "adder/core.py").read_text() == calc.CORE
    assert {each["authorization"] for each in server.headers} == {f"Bearer sk-secret-of-{name}" for name in nodes}
    assert logs
    assert b"sk-secret" not in logs + record.log.read_bytes() + done.stderr.encode()


@pytest.mark.parametrize(("address", "complaint"), [("local", "HOST:PORT"), ("127.0.0.1:{}", "No Ray cluster answers")])
def test_a_wrong_address_is_refused_at_once(lay, batch, address, complaint):
    lay({"jobs.jsonl": [{"description": "Something."}]})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert complaint in batch("--ray", address.format(deaf.getsockname()[1])).stderr
