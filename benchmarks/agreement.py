"""How often agreement accepts a wrong GPT-4 solution or rejects a right one, on recorded HumanEval output.

python benchmarks/agreement.py DATA.jsonl --store DIR                  without rulings
python benchmarks/agreement.py DATA.jsonl --store DIR --model MODEL    also with rulings, logged in DIR
python benchmarks/agreement.py DATA.jsonl --store DIR --replay LOG     with the rulings of an earlier log

With both --replay and --model, the model is asked only what the log lacks.
"""

import argparse
import asyncio
import json
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from agreement_rulings import Resumed, accepted_after_rulings
from agreement_tasks import Measurement, Task, measure

from pipeline.casting import open_models
from pipeline.settings import Settings
from roles.core.events import Event, Noted
from roles.core.log import Log, read
from roles.core.model import Model
from roles.models.replay import Replay
from sandbox.workspace import Workspace
from validation.agreement import pick, suspects

Accepted = Collection[int]


def every_test(task: Task, found: Measurement) -> Accepted:
    return [each.candidate for each in pick(found.evidence, None) if each.passed == len(task.tests)]


def all_but_suspects(task: Task, found: Measurement) -> Accepted:
    needed = len(task.tests) - len(suspects(found.evidence))
    return [each.candidate for each in pick(found.evidence, None) if each.passed == needed]


def like_the_pick(task: Task, found: Measurement) -> Accepted:
    best, *others = pick(found.evidence, found.probe)
    return [
        best.candidate,
        *(each.candidate for each in others if each.candidate in best.allies and each.passed == best.passed),
    ]


def like_a_pick_that_passes_most(task: Task, found: Measurement) -> Accepted:
    return like_the_pick(task, found) if 2 * pick(found.evidence, found.probe)[0].passed > len(task.tests) else []


def like_the_best_of(accepted: Accepted, found: Measurement) -> Accepted:
    best = next((each for each in pick(found.evidence, found.probe) if each.candidate in accepted), None)
    return [candidate for candidate in accepted if best and candidate in (best.candidate, *best.allies)]


RULES = {
    "Passes every test": every_test,
    "Passes every test but the suspects": all_but_suspects,
    "Behaves like the pick": like_the_pick,
    "Behaves like the pick, and passes most tests": like_a_pick_that_passes_most,
}


def score(lines: Sequence[bytes], found: Sequence[Measurement], verdicts: Mapping[str, Sequence[Accepted]]) -> None:
    """The only place where labels are read."""
    tasks = [json.loads(line)["solutions"] for line in lines]
    print("| A solution is accepted if it | Wrong accepted | Right rejected |\n|---|---|---|")
    for rule, accepted in verdicts.items():
        judged = [
            (solution["right"], place in chosen)
            for solutions, chosen in zip(tasks, accepted, strict=True)
            for place, solution in enumerate(solutions)
            if solution["model"].startswith("gpt-4")
        ]
        right = sum(is_right for is_right, _ in judged)
        let_in, kept_out = judged.count((False, True)), judged.count((True, False))
        print(f"| {rule} | {let_in} of {len(judged) - right} | {kept_out} of {right} |")
    picks = {
        "the first": [0] * len(tasks),
        "the pick by tests": [pick(each.evidence, None)[0].candidate for each in found],
        "the pick by tests and agreement": [pick(each.evidence, each.probe)[0].candidate for each in found],
    }
    print(
        f"\nOf {len(tasks)} tasks, {sum(any(each['right'] for each in task) for task in tasks)} have a right candidate."
    )
    for name, places in picks.items():
        print(f"Right as {name}: {sum(task[place]['right'] for task, place in zip(tasks, places, strict=True))}")


def warn(text: str) -> None:
    print(text, file=sys.stderr)


def show_notes(event: Event) -> None:
    if isinstance(event, Noted):
        warn(event.text)


async def open_model(options: argparse.Namespace) -> Model | None:
    replay = Replay(read(options.replay)) if options.replay else None
    if not options.model:
        return replay
    settings = Settings(model=options.model, api_base=options.api_base)
    live = (await open_models({"architect": options.model}, settings, warn))["architect"]
    return Resumed(replay, live) if replay else live


async def main(options: argparse.Namespace) -> None:
    lines = options.data.read_bytes().splitlines()
    tasks = [Task.model_validate_json(line) for line in lines]
    model = await open_model(options)
    found = await measure(tasks, Workspace(options.store))
    verdicts = {name: list(map(rule, tasks, found)) for name, rule in RULES.items()}
    if model:
        name = f"{'rulings' if options.model else 'replay'}-{time.strftime('%Y%m%d-%H%M%S')}.jsonl"
        log = Log(options.store / name, [show_notes])
        warn(f"Logging to {log.path}")
        verdicts["Passes every test after rulings"] = ruled = await accepted_after_rulings(tasks, found, model, log)
        verdicts["That, and behaves like the best such solution"] = list(map(like_the_best_of, ruled, found))
    score(lines, found, verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--store", type=Path, required=True, help="keeps measurements and logs; empty it to measure anew"
    )
    parser.add_argument("--model")
    parser.add_argument("--replay", type=Path, metavar="LOG")
    parser.add_argument("--api-base")
    asyncio.run(main(parser.parse_args()))
