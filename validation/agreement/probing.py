"""Runs the candidates on the same inputs, one candidate at a time in an emptied container."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

from sandbox import guest
from sandbox.container import Container
from sandbox.workspace import Files
from validation.agreement.behaviour import UNKNOWN, Behaviour, Input, Probe, Trial
from validation.agreement.hints import Parameter, generate
from validation.agreement.literals import Call, parse, source
from validation.agreement.variation import traits, vary

VARIED = 300
GENERATED = 60
"""Draws for each function. Repeats are dropped."""

_LONGEST_CALL = 300
_LONGEST_ANSWER = 32 * 2**20


@dataclass
class _Usage:
    """How one function is declared, and how the tests call it."""

    parameters: list[Parameter] | None = None
    accepted: list[Call] = field(default_factory=list)
    refused: list[Call] = field(default_factory=list)


async def probe(
    box: Container, candidates: Sequence[Files], suite: Files, functions: Sequence[str], seconds: float
) -> Probe:
    """What each candidate does on inputs like the tests', as far as `seconds` allow. It empties `box`."""
    if len(candidates) < 2 or not functions:
        return Probe()
    end = time.monotonic() + seconds
    usages = await _usages(box, candidates, suite, functions, seconds / 3)
    # The likeliest inputs go first, and the functions take turns, in case time runs out.
    queues = (enumerate(_inputs(function, usage)) for function, usage in usages.items())
    inputs = [each for _, each in sorted((pair for queue in queues for pair in queue), key=lambda pair: pair[0])]
    columns = []
    for done, candidate in enumerate(candidates):
        columns.append(await _behaviours(box, candidate, inputs, (end - time.monotonic()) / (len(candidates) - done)))
    await box.reset()
    trials = (Trial(**dict(each), behaviours=tuple(row)) for each, *row in zip(inputs, *columns, strict=True))
    return Probe(trials=tuple(trial for trial in trials if sum(map(len, trial.camps)) > 1))


async def _usages(
    box: Container, candidates: Sequence[Files], suite: Files, functions: Sequence[str], seconds: float
) -> dict[str, _Usage]:
    """A test stops at its first failure, so the calls come from the candidate that gets furthest."""
    end = time.monotonic() + seconds
    best: list[Any] = []
    for done, candidate in enumerate(candidates):
        share = (end - time.monotonic()) / min(2, len(candidates) - done)
        status, findings = await _ask(box, {**candidate, **suite}, "record", {"functions": list(functions)}, share)
        if status == 0:
            best = findings
            break
        best = max(best, findings, key=lambda run: (sum(not each.get("refused") for each in run), len(run)))
    usages = {function: _Usage() for function in functions}
    for finding in best:
        usage = usages[finding["function"]]
        if "parameters" in finding:
            usage.parameters = [Parameter.model_validate(each) for each in finding["parameters"]]
            continue
        with suppress(ValueError):  # Such as a NaN, which has no literal.
            call = Call(_name(finding["function"]), *parse(finding["arguments"]))
            (usage.refused if finding["refused"] else usage.accepted).append(call)
    return usages


def _inputs(function: str, usage: _Usage) -> list[Input]:
    familiar = set().union(*map(traits, usage.accepted))
    tested = {str(call): call for call in (*usage.accepted, *usage.refused)}
    drawn = {text: call for call in _drawn(function, usage) if len(text := str(call)) <= _LONGEST_CALL}
    inputs = (
        Input(function=function, call=text, tested=text in tested, novelties=tuple(sorted(traits(call) - familiar)))
        for text, call in (tested | drawn).items()
    )
    return sorted(inputs, key=lambda each: (not each.tested, len(each.novelties)))


def _drawn(function: str, usage: _Usage) -> Iterator[Call]:
    random = Random(function)
    for _ in range(VARIED if usage.accepted else 0):
        yield vary(usage.accepted, random)
    for _ in range(GENERATED):
        with suppress(TypeError):  # A hint can ask for the impossible, such as a set of lists.
            if usage.parameters is not None and (call := generate(_name(function), usage.parameters, random)):
                yield call


async def _behaviours(box: Container, candidate: Files, inputs: Sequence[Input], seconds: float) -> list[Behaviour]:
    """Everything is run twice, in opposite orders and with different hash seeds, to show chance and hidden state."""
    end = time.monotonic() + seconds
    first = await _call(box, candidate, inputs, seconds / 2, hash_seed=1)
    answered = [each for each in reversed(first) if first[each].kind in ("returned", "raised")]
    second = await _call(box, candidate, answered, end - time.monotonic(), hash_seed=2)
    repeated = {each: again for each, again in second.items() if again.kind != "stuck"}
    # A coin can fall the same way twice, so one unsteady call discredits all the calls of its function.
    unsteady = {each.function for each, again in repeated.items() if not again.is_like(first[each])}
    known = {each: did for each, did in first.items() if each in repeated or did.kind == "stuck"}
    return [UNKNOWN if each.function in unsteady else known.get(each, UNKNOWN) for each in inputs]


async def _call(
    box: Container, candidate: Files, inputs: Sequence[Input], seconds: float, hash_seed: int
) -> dict[Input, Behaviour]:
    if not inputs:
        return {}
    calls = [(each.function, source((call.args, call.kwargs))) for each in inputs for call in [Call.parse(each.call)]]
    _, findings = await _ask(box, candidate, "call", {"calls": calls}, seconds, hash_seed)
    return {inputs[finding["number"]]: _behaviour(finding["kind"], finding.get("text", "")) for finding in findings}


def _behaviour(kind: Any, text: str) -> Behaviour:
    try:
        return Behaviour(kind=kind, text=source(parse(text)) if kind == "returned" else text)
    except ValueError:
        return UNKNOWN


async def _ask(
    box: Container, files: Files, action: str, request: Mapping[str, Any], seconds: float, hash_seed: int = 0
) -> tuple[int | None, list[Any]]:
    """The exit status, and the findings that came in time."""
    if seconds <= 0:
        return None, []
    await box.reset()
    await box.write(files)
    result = await box.exec(
        ["python", "-B", "-X", "utf8", "-c", guest.source("agreement").decode(), action],
        stdin=json.dumps(request).encode(),
        timeout=seconds,
        env={"PYTHONHASHSEED": str(hash_seed)},
        cap=_LONGEST_ANSWER,
    )
    findings = []
    for line in result.stdout.splitlines():
        with suppress(ValueError):  # The last line may have been cut.
            findings.append(json.loads(line))
    return result.status, findings


def _name(function: str) -> str:
    return function.partition(":")[2]
