from pathlib import Path

import pytest

from pipeline.demos import RECORDINGS, Demo
from pipeline.inputs import read_description
from pipeline.runs import replay_of
from pipeline.settings import Settings

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", Demo)
def test_each_recording_is_of_its_example(name):
    job = replay_of(RECORDINGS / f"{name}.jsonl", Settings())
    assert job.description == read_description(str(EXAMPLES / f"{name}.txt"))


def test_the_forecast_demo_passes_for_real_and_says_that_it_is_a_replay(trivet, base):
    done = trivet("demo", "forecast", "--json", "--output-dir", "out")
    assert (done.returncode, done.json["verdict"], done.json["usage"]["cost"]) == (0, "pass", 0), done.stderr
    assert all(example["passed"] for example in done.json["examples"])
    assert "This is a replay" in done.stderr
    assert "fastapi==" in Path("out/requirements.txt").read_text()
