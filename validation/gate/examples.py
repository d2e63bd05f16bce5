"""The container check: the built image must do what the spec's examples say. Outputs are compared on the host."""

import ast
import asyncio
import json
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict

from sandbox import guest
from sandbox.container import Result
from sandbox.engine import Engine
from sandbox.images import Image
from sandbox.launch import Service, run_image, serve
from validation.gate.matching import ANY, json_documents, matches, same_text, same_value

Kind = Literal["cli", "service", "library"]

PORT = 8000
_REQUEST = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +(/.*)")
_SHELL_OPERATOR = re.compile(r"(?<!\S)(\|\|?|&&|2?>>?|<{1,3}|;)(?!\S)")


class Example(BaseModel):
    model_config = ConfigDict(frozen=True)

    input: str
    stdin: str = ""
    output: str
    status: int | None = None


class ExampleResult(BaseModel):
    model_config = ConfigDict(frozen=True)

    example: Example
    passed: bool
    actual: str
    """What happened, for an engineer."""
    printed: str = ""
    """What a user would have seen."""


class Outcome(NamedTuple):
    passed: bool
    actual: str
    printed: str = ""


async def try_examples(
    engine: Engine, image: Image, kind: Kind, examples: Sequence[Example], modules: Sequence[str], timeout: float = 30
) -> tuple[ExampleResult, ...]:
    """A service answers its examples in order. Any other example gets a container of its own."""
    sound = [example for example in examples if not flaw(kind, example)]
    if kind == "service":
        outcomes = await _try_service(engine, image, sound, timeout)
    elif kind == "cli":
        outcomes = await _all(partial(_try_command, engine, image, example, timeout) for example in sound)
    else:
        outcomes = await _all(partial(_try_call, engine, image, example, modules, timeout) for example in sound)
    results = []
    for example in examples:
        why = flaw(kind, example)
        outcome = Outcome(False, f"The example cannot be run: {why}") if why else outcomes.pop(0)
        results.append(ExampleResult(example=example, **outcome._asdict()))
    return tuple(results)


def flaw(kind: Kind, example: Example) -> str | None:
    """Why an example cannot be run, or would show nothing."""
    status_is_the_point = kind != "library" and example.status not in (None, 0, 200)
    if example.output.strip() == ANY and not status_is_the_point:
        return "`output` is only a wildcard. Give at least part of the expected output."
    try:
        if kind == "cli":
            shlex.split(example.input)
            if re.match(r"\s*(\$ |python3? -m |docker run )", example.input):
                return "`input` must hold only the arguments, without the command."
            if _SHELL_OPERATOR.search(re.sub(r"""'[^']*'|"(\\.|[^"\\])*"|\\.""", "x", example.input)):
                return (
                    "`input` is not given to a shell. Quote operators such as | and >, and put piped text in `stdin`."
                )
            if not 0 <= (example.status or 0) <= 255:
                return "`status` must be an exit status, from 0 to 255."
        elif kind == "service":
            if not _REQUEST.fullmatch(example.input.strip()):
                return "`input` must be a method and a path, such as `GET /items?limit=2`. The body goes in `stdin`."
            if example.status is not None and not 200 <= example.status <= 599:
                return "`status` must be an HTTP status, from 200 to 599."
        elif not (body := ast.parse(example.input.strip()).body) or not isinstance(body[-1], ast.Expr):
            return "`input` must be Python that ends with an expression."
    except (SyntaxError, ValueError) as error:
        return f"`input` does not parse: {error}."
    return None


def as_command(kind: Kind, example: Example, tag: str, modules: Sequence[str]) -> str:
    """The shell command that reproduces an example. A service must already be published on its port."""
    if kind == "service":
        method, target = _request(example)
        verb = {"GET": ["-X", "GET"] if example.stdin else [], "HEAD": ["-I"]}.get(method, ["-X", method])
        body = ["-H", "Content-Type: application/json", "--data-raw", example.stdin] if example.stdin else []
        return shlex.join(["curl", *verb, *body, f"http://localhost:{PORT}{target}"])
    if kind == "library":
        call = _call(example, modules)
        shown = call["expression"] if call["prints"] else f"print(repr({call['expression']}))"
        program = ("\n" if call["statements"] else "; ").join(
            filter(None, [call["imports"], call["statements"], shown])
        )
        return f"docker run --rm {shlex.quote(tag)} python -c {_quote(program)}"
    run = shlex.join(["docker", "run", "--rm", *(["-i"] if example.stdin else []), tag, *shlex.split(example.input)])
    if not (text := _stdin(example)):
        return run
    feed = shlex.join(["printf", r"%s\n", *text[:-1].split("\n")] if text.endswith("\n") else ["printf", "%s", text])
    return f"({feed}; sleep 5) | {run}" if _replies(text) else f"{feed} | {run}"


async def _all(trials: Iterable[Callable[[], Awaitable[Outcome]]]) -> list[Outcome]:
    """Only a few at a time, so that neither they nor the tests beside them are slowed into a timeout."""
    places = asyncio.Semaphore(max((os.cpu_count() or 1) - 1, 2))

    async def in_turn(trial: Callable[[], Awaitable[Outcome]]) -> Outcome:
        async with places:
            return await trial()

    tasks = [asyncio.create_task(in_turn(trial)) for trial in trials]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _try_command(engine: Engine, image: Image, example: Example, timeout: float) -> Outcome:
    text, args = _stdin(example), shlex.split(example.input)
    result = await run_image(engine, image, args, stdin=text.encode(), timeout=timeout, hold_until=_replies(text))
    output = result.stdout + result.stderr if example.status else result.stdout
    # A crash exits with 1 and mentions an error, and could otherwise pass for a clean refusal.
    crashed = example.status and "Traceback (most recent" in result.stderr and "Traceback" not in example.output
    ended_well = not result.timed_out and not crashed and result.status == (example.status or 0)
    agrees = matches(example.output, output) or matches(example.output, result.stdout)
    return Outcome(ended_well and agrees, _account(result), _clip(output))


async def _try_call(engine: Engine, image: Image, example: Example, modules: Sequence[str], timeout: float) -> Outcome:
    call = json.dumps(_call(example, modules)).encode()
    result = await run_image(engine, image, _guest("evaluate"), stdin=call, timeout=timeout)
    if not (answer := _answer(result)):
        return Outcome(False, _account(result))
    expected = example.output.strip()
    if "raised" in answer:
        name, _, message = expected.partition(":")
        passed = name.rpartition(".")[2] in answer["raised"] and same_text(message or ANY, answer["message"])
        raised = _clip(f"{answer['raised'][0]}: {answer['message']}")
        return Outcome(passed, raised + ("" if passed else _log(result)), raised)
    try:
        passed = same_value(ast.literal_eval(expected), ast.literal_eval(answer["repr"]), loose=False)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        passed = same_text(expected, answer["repr"])
    passed |= ANY in expected and same_text(expected, answer["repr"])
    passed |= answer["text"] is not None and matches(expected, answer["text"])
    return Outcome(passed, _clip(answer["repr"]), _clip(answer["repr"]))


async def _try_service(engine: Engine, image: Image, examples: Sequence[Example], timeout: float) -> list[Outcome]:
    async with serve(engine, image) as service:
        if problem := (await _probe(service, "await_listener", timeout))["problem"]:
            return [Outcome(False, problem + _log(await service.process.peek()))] * len(examples)
        outcomes = []
        for example in examples:
            method, target = _request(example)
            answer = await _probe(service, "request", timeout, method=method, target=target, body=example.stdin)
            actual = answer["problem"] or f"HTTP {answer['status']}\n{_clip(answer['body'])}"
            passed = answer.get("status") == (example.status or 200) and matches(example.output, answer["body"])
            broken = not passed and answer.get("status", 500) >= 500
            log = _log(await service.process.peek()) if broken else ""
            outcomes.append(Outcome(passed, actual + log, _clip(answer.get("body", ""))))
        return outcomes


async def _probe(service: Service, action: str, timeout: float, **arguments: str) -> dict[str, Any]:
    request = json.dumps({"port": PORT, "timeout": timeout, **arguments}).encode()
    probe = service.box.spawn(_guest(action, "-I", "-S"), stdin=request, timeout=timeout + 10, cap=2**23)
    await asyncio.wait([probe.ended, service.process.ended], return_when=asyncio.FIRST_COMPLETED)
    if not probe.ended.done():
        probe.kill()
        return {"problem": f"The service exited with status {(await service.process.wait()).status}."}
    return _answer(await probe.wait()) or {"problem": "The service gave no complete answer."}


def _guest(action: str, *flags: str) -> list[str]:
    return ["python", *flags, "-c", guest.source("example").decode(), action]


def _answer(result: Result) -> dict[str, Any] | None:
    documents = [] if result.status else json_documents(result.stdout)
    return documents[0] if documents and isinstance(documents[0], dict) else None


def _request(example: Example) -> tuple[str, str]:
    method, target = example.input.split(maxsplit=1)
    return method, quote(target.strip(), safe="/?&=%+,:;@!$*()")


def _call(example: Example, modules: Sequence[str]) -> dict[str, Any]:
    tree = ast.parse(example.input.strip())
    *statements, last = tree.body
    assert isinstance(last, ast.Expr)
    public = [module for module in modules if not module.endswith("__main__")]
    stars = [f"from {module} import *" for module in public]
    # Last, and only when it is used as one, since a package often has a function of its own name.
    owners = {ast.unparse(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    packages = [f"import {name}" for name in sorted({module.partition(".")[0] for module in modules} & owners)]
    return {
        "imports": "; ".join(stars + packages),
        "statements": "\n".join(map(ast.unparse, statements)),
        "expression": ast.unparse(last.value),
        "prints": isinstance(last.value, ast.Call) and ast.unparse(last.value.func) == "print",
    }


def _stdin(example: Example) -> str:
    return example.stdin.rstrip("\n") + "\n" if _replies(example.stdin) else example.stdin


def _replies(stdin: str) -> str:
    """A pattern for output that answers every JSON-RPC request. Such a server drops its work when its input closes."""
    requests = [
        one for one in json_documents(stdin) if isinstance(one, dict) and {"jsonrpc", "method", "id"} <= one.keys()
    ]
    return "".join(rf'(?=[\s\S]*"id": ?{re.escape(json.dumps(one["id"]))}[,}}].*\n)' for one in requests)


def _quote(program: str) -> str:
    """Python is full of single quotes, which read better inside double ones."""
    return shlex.quote(program) if re.search(r'["$`\\!]', program) else f'"{program}"'


def _account(result: Result) -> str:
    ending = "timed out" if result.timed_out else f"exit status {result.status}"
    errors = f"\nstderr: {_tail(result.stderr)}" if result.stderr.strip() else ""
    return f"{ending}\nstdout: {_clip(result.stdout) or '(nothing)'}{errors}"


def _log(result: Result) -> str:
    return f"\nlog: {text}" if (text := _tail(result.stdout + result.stderr)) else ""


def _clip(text: str) -> str:
    return text.strip() if len(text) <= 1_000 else f"{text[:700]} [cut] {text[-300:].rstrip()}"


def _tail(text: str) -> str:
    return text.strip()[-1_000:]
