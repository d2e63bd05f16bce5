import asyncio
import json
import shutil

import pytest

from sandbox.images import build
from sandbox.launch import serve
from validation.gate.examples import Example, as_command, flaw, try_examples
from validation.gate.matching import matches

CLI = """
import json, os, sys, threading, time
mode, *rest = sys.argv[1:]
if mode == "echo":
    print(rest, repr(sys.stdin.read()))
elif mode == "refuse":
    sys.exit("error: no such unit")
elif mode == "crash":
    raise KeyError("error: no such unit")
elif mode == "hang":
    print("ready")
    time.sleep(600)
elif mode == "rpc":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            reply = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"n": request["id"], "more": 0}})
            threading.Timer(0.4 / request["id"], print, [reply], {"flush": True}).start()
    os._exit(0)
"""
SERVICE = """
import json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer
items = []
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/bug":
            raise KeyError("the cause")
        self.answer(200 if self.path.startswith("/items") else 404, {"path": self.path, "items": items})
    def do_POST(self):
        items.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer(201, {"count": len(items)})
    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body, separators=(",", ":")).encode())
print("starting up")
HTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
"""
LIBRARY = """
print("noise at import")
class UnitError(ValueError): pass
def fahrenheit(celsius): return celsius * 9 / 5 + 32
def units(name): raise UnitError(f"unknown unit {name}")
"""
FILES = {"app/cli.py": CLI, "app/service.py": SERVICE, "app/units/__init__.py": "", "app/units/core.py": LIBRARY}
MODULES = ["units", "units.core", "units.__main__"]
RPC = "\n".join(json.dumps({"jsonrpc": "2.0", "method": "m", **extra}) for extra in ({"id": 1}, {}, {"id": 2}))


def example(text, output, **more):
    return Example(input=text, output=output, **more)


def image_of(engine, base, instruction):
    dockerfile = f"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nWORKDIR /app\nUSER 10001\n{instruction}\nCOPY app .\n"
    return build(engine, {path: text.encode() for path, text in {**FILES, "Dockerfile": dockerfile}.items()}, base)


def service_of(engine, base, *arguments):
    return image_of(engine, base, f"CMD {json.dumps(['python', 'service.py', *arguments])}")


@pytest.fixture(scope="module")
async def cli(engine, base):
    async with image_of(engine, base, 'ENTRYPOINT ["python", "cli.py"]') as image:
        yield image


@pytest.fixture(scope="module")
async def library(engine, base):
    async with image_of(engine, base, 'CMD ["python"]') as image:
        yield image


@pytest.fixture(scope="module")
async def service(engine, base):
    async with service_of(engine, base, "0.0.0.0", "8000") as image:
        yield image


async def check(engine, image, kind, cases):
    """Each case is an example, whether it passes, and part of what is reported."""
    results = await try_examples(engine, image, kind, [case[0] for case in cases], MODULES)
    return [
        r for r, (_, passed, said) in zip(results, cases, strict=True) if r.passed != passed or said not in r.actual
    ]


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        ("4", "4\n", True),
        ("4", "14", False),
        ("4", "4.0", False),
        ("4", "4\n5", False),
        ("", "anything", False),
        ("a  b\r\nc", "a b\nc\n", True),
        ("usage: ... [-h]", "usage: calc\n[-h]", True),
        ("3.14...", "3.14159", True),
        ("2*[3]?", "2 x 3!", False),
        ("2*[3]?", "2*[3]?", True),
        ('{"a": {"b": 1}}', '{"z":0,"a":{"c":2,"b":1.0}}', True),
        ('{"a": 1, "b": null}', '{"a": 1}', False),
        ('{"a": true}', '{"a": 1}', False),
        ('{"a": "1"}', '{"a": 1}', False),
        ('{"a": "...", "b": "x..."}', '{"a": 7, "b": "xyz"}', True),
        ('{"a": 1, ...}', '{"a":1,"b":2}', True),
        ('[{"a": 1}]', '[{"a": 1}, {"a": 1}]', False),
        ('{"a": 1}\n{"a": 2}', '{"a": 1, "b": 0}\n\n{"a": 2}\n', True),
        ('{"a": 1}\n{"a": 2}', '{"a": 2}\n{"a": 1}', False),
        ("[1.0]", f"[{10**400}]", False),
        ("[]", "[" * 100_000, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_outputs_are_compared_whole(expected, actual, same):
    assert matches(expected, actual) == same


@pytest.mark.parametrize(
    ("kind", "candidate", "reason"),
    [
        ("cli", example("'2 > 1' \"a | b\" (2+3)*4 python", "x"), None),
        ("cli", example("bad", "...", status=2), None),
        ("cli", example("good", "..."), "wildcard"),
        ("cli", example("'open", "x"), "parse"),
        ("cli", example("a | sort", "x"), "shell"),
        ("cli", example("python -m calc 1", "x"), "only the arguments"),
        ("cli", example("a", "x", status=404), "exit status"),
        ("service", example("GET /a?city=São Paulo", "x"), None),
        ("service", example("curl localhost/a", "x"), "method and a path"),
        ("service", example("GET /a\nHost: b", "x"), "method and a path"),
        ("service", example("GET /a", "x", status=0), "HTTP status"),
        ("library", example("x = 1\nx", "1"), None),
        ("library", example("x = 1", "1"), "ends with an expression"),
        ("library", example(">>> f(1)", "1"), "parse"),
    ],
)
def test_malformed_examples_are_explained(kind, candidate, reason):
    assert reason in flaw(kind, candidate) if reason else flaw(kind, candidate) is None


async def test_commands(engine, cli):
    cases = [
        (example("echo 'a b' $HOME", "['a b', '$HOME'] 'é'", stdin="é"), True, "exit status 0"),
        (example("echo", "other"), False, "[] ''"),
        (example("refuse", "error: ...", status=1), True, "no such unit"),
        (example("refuse", ""), False, "exit status 1"),
        (example("crash", "...no such unit...", status=1), False, "KeyError"),
        (example("rpc", '{"id": 1, "result": {"n": 1}}\n{"id": 2}', stdin=RPC), True, ""),
        (example("rpc", '{"id": 1, "result": {"n": 2}}', stdin=RPC), False, '"n": 1'),
        (example("'open", "x"), False, "cannot be run"),
    ]
    assert await check(engine, cli, "cli", cases) == []


async def test_a_command_that_never_ends_fails(engine, cli):
    (result,) = await try_examples(engine, cli, "cli", [example("hang", "ready", status=124)], [], timeout=1)
    assert not result.passed and "timed out" in result.actual


async def test_calls(engine, library):
    cases = [
        (example("fahrenheit(100)", "212"), True, "212.0"),
        (example("x = 0.1\n{'a': [x + 0.2]}", "{'a': [0.3]}"), True, ""),
        (example("{'a': 1, 'b': 2}", "{'a': 1}"), False, "'b'"),
        (example("units.core.fahrenheit(0) > 0", "1"), False, "True"),
        (example("'a b'", "a b"), True, "'a b'"),
        (example("'a  b'", "'a b'"), False, "'a  b'"),
        (example("range(3)", "range(0, ...)"), True, ""),
        (example("print(fahrenheit(0))", "32.0"), True, ""),
        (example("units('x')", "ValueError"), True, "UnitError: unknown unit x"),
        (example("units('x')", "UnitError: unknown unit x"), True, ""),
        (example("units('x')", "UnitError: other"), False, "core.py"),
        (example("absent()", "Exception"), False, "NameError"),
    ]
    assert await check(engine, library, "library", cases) == []


async def test_a_broken_import_is_not_the_expected_exception(engine, library):
    (result,) = await try_examples(engine, library, "library", [example("f()", "ImportError")], ["absent"])
    assert not result.passed and "No module named 'absent'" in result.actual


async def test_requests_run_in_order_against_one_instance(engine, service):
    cases = [
        (example("POST /items", '{"count": 1}', stdin='{"name": "é"}', status=201), True, "HTTP 201"),
        (example("GET /items?q=a é", '{"items": [{"name": "é"}], "path": "/items?q=a%20%C3%A9"}'), True, ""),
        (example("GET /other", '{"path": "/other"}'), False, "HTTP 404"),
        (example("GET /bug", "x"), False, "the cause"),
    ]
    assert await check(engine, service, "service", cases) == []


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("127.0.0.1", "8000"), "only on 127.0.0.1"),
        (("0.0.0.0", "5000"), "listens on port 5000"),
        (("0.0.0.0", "typo"), "exited with status 1"),
    ],
)
async def test_an_unreachable_service_fails_with_the_reason_and_its_log(engine, base, arguments, reason):
    async with service_of(engine, base, *arguments) as image:
        (result,) = await try_examples(engine, image, "service", [example("GET /items", "x")], [])
    assert not result.passed and reason in result.actual and "starting up" in result.actual


async def test_a_service_that_never_listens_fails(engine, base):
    async with image_of(engine, base, 'CMD ["sleep", "600"]') as image:
        (result,) = await try_examples(engine, image, "service", [example("GET /", "x")], [], timeout=0.3)
    assert not result.passed and "not listening" in result.actual


async def test_the_logs_of_a_running_service_can_be_read(engine, service):
    async with serve(engine, service) as running, asyncio.timeout(30):
        while not (logs := await running.process.peek()).stdout.endswith("\n"):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    assert logs.stdout == "starting up\n"


@pytest.mark.skipif(not shutil.which("docker"), reason="Needs the docker command.")
async def test_readme_commands_reproduce_their_examples(cli, library):
    async def reproduces(kind, image, candidate):
        command = as_command(kind, candidate, image.ref, MODULES).replace("docker run", "docker run --network none")
        shell = await asyncio.create_subprocess_shell(command, stdout=asyncio.subprocess.PIPE)
        return matches(candidate.output, (await shell.communicate())[0].decode())

    cases = [
        ("cli", cli, example('echo "it\'s" $HOME', r"""["it's", '$HOME'] '%s\\n\n'""", stdin="%s\\n\n")),
        ("cli", cli, example("rpc", '{"id": 1}\n{"id": 2}', stdin=RPC)),
        ("library", library, example("x = 'a'\n[x, fahrenheit(0)]", "... ['a', 32.0]")),
        ("library", library, example("'$HOME `x`'", "... '$HOME `x`'")),
    ]
    assert await asyncio.gather(*(reproduces(*case) for case in cases)) == [True] * len(cases)


def test_requests_become_curl_lines():
    assert as_command("service", example("GET /a?b=c d&e=[1]", "x"), "tag", []) == (
        "curl 'http://localhost:8000/a?b=c%20d&e=%5B1%5D'"
    )
    assert as_command("service", example("PUT /a", "x", stdin='{"b": 1}'), "tag", []) == (
        """curl -X PUT -H 'Content-Type: application/json' --data-raw '{"b": 1}' http://localhost:8000/a"""
    )
