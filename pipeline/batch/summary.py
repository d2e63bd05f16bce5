"""What a batch came to: each job, and the models side by side."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any, Self

from pipeline.batch.journal import Result
from roles.core.model import Usage
from sandbox.workspace import Workspace

FORMAT = 1
JSON, CSV = "summary.json", "summary.csv"


@dataclass(frozen=True)
class Standing:
    """Of one model."""

    model: str
    jobs: int
    passed: int
    failed: int
    errors: int
    unfinished: int  # stopped, or never begun
    judged: int  # by hidden tests
    solved: int
    false_passes: int
    tokens: int
    cost: float | None
    median_seconds: float | None  # of the jobs that are over

    @classmethod
    def of(cls, model: str, results: Sequence[Result]) -> Self:
        own = [result for result in results if result.model == model]
        statuses = [result.status for result in own]
        usage = sum((result.usage for result in own), Usage())
        times = [result.seconds for result in own if result.is_over]
        return cls(
            model=model,
            jobs=len(own),
            passed=statuses.count("pass"),
            failed=statuses.count("fail"),
            errors=statuses.count("error"),
            unfinished=statuses.count("stopped") + statuses.count("waiting"),
            judged=sum(result.solved is not None for result in own),
            solved=sum(result.solved is True for result in own),
            false_passes=sum(result.is_false_pass for result in own),
            tokens=usage.tokens,
            cost=_dollars(usage),
            median_seconds=round(median(times), 2) if times else None,
        )


def standings(results: Sequence[Result]) -> list[Standing]:
    return [Standing.of(model, results) for model in dict.fromkeys(result.model for result in results)]


def as_json(results: Sequence[Result]) -> str:
    models, jobs = [*map(asdict, standings(results))], [*map(_row, results)]
    return json.dumps({"trivet_summary": FORMAT, "models": models, "jobs": jobs})


def as_csv(results: Sequence[Result]) -> bytes:
    text = io.StringIO()
    rows = [_row(result) for result in results]
    csv.writer(text).writerows([list(rows[0]), *(map(_cell, row.values()) for row in rows)])
    return text.getvalue().encode("utf-8-sig", "replace")  # without the mark, Excel garbles accents


def save(results: Sequence[Result], folder: Path) -> None:
    Workspace(folder).write(JSON, as_json(results).encode() + b"\n")
    Workspace(folder).write(CSV, as_csv(results))


def _row(result: Result) -> dict[str, Any]:
    return {
        **result.model_dump(include={"id", "model", "status", "solved"}),
        "false_pass": None if result.solved is None else result.is_false_pass,
        **result.model_dump(include={"score", "iterations", "seconds"}),
        "input_tokens": result.usage.input,
        "output_tokens": result.usage.output,
        "cost": _dollars(result.usage),
        **result.model_dump(include={"run_id", "project", "reason"}),
    }


def _dollars(usage: Usage) -> float | None:
    return None if usage.cost is None else round(usage.cost, 6)


def _cell(value: object) -> object:
    """A spreadsheet would take such text for a formula, and run it."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
