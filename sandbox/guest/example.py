"""Try a spec's example from inside the built image. The request is JSON on stdin, and so is the answer on stdout."""

from __future__ import annotations

import contextlib
import io
import json
import os
import socket
import sys
import time
from pathlib import Path
from typing import Any

LIMIT = 10_000
# Only a server bound to every address answers here. That is also the only kind that `docker run -p` reaches.
OUTSIDE = "127.0.0.2"


def evaluate(imports: str, statements: str, expression: str, prints: bool) -> dict[str, Any]:
    scope: dict[str, Any] = {"__name__": "__example__"}
    exec(imports, scope)
    try:
        exec(statements, scope)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            value = eval(expression, scope)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        kinds = [type(error), *(kind for kind in type(error).__mro__ if kind not in Exception.__mro__)]
        return {"raised": [kind.__name__ for kind in kinds], "message": str(error)[:LIMIT]}
    if prints:
        value = printed.getvalue().strip()
    return {"repr": repr(value)[:LIMIT], "text": value[:LIMIT] if isinstance(value, str) else None}


def await_listener(port: int, timeout: float) -> dict[str, Any]:
    deadline = time.monotonic() + timeout
    others: list[int] = []
    while time.monotonic() < deadline:
        ports = listening_ports()
        if port in ports:
            if accepts(OUTSIDE, port):
                return {"problem": ""}
            deadline = min(deadline, time.monotonic() + 0.5)
        elif ports:
            deadline = min(deadline, time.monotonic() + 3)
        others = sorted(ports)
        time.sleep(0.02)
    if port in others:
        problem = "listens only on 127.0.0.1 or on IPv6, where `docker run -p` cannot reach it"
    else:
        problem = f"listens on port {others[0]}" if others else f"was not listening after {timeout:g} s"
    return {"problem": f"The service {problem}. It must listen on 0.0.0.0:{port}."}


def listening_ports() -> set[int]:
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}


def accepts(host: str, port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((host, port)) == 0


def request(port: int, method: str, target: str, body: str, timeout: float) -> dict[str, Any]:
    import http.client

    connection = http.client.HTTPConnection(OUTSIDE, port, timeout=timeout)
    headers = {"Host": f"localhost:{port}", "Accept": "*/*", **({"Content-Type": "application/json"} if body else {})}
    try:
        connection.request(method, target, body.encode() or None, headers)
        response = connection.getresponse()
        return {"problem": "", "status": response.status, "body": response.read(1 << 20).decode(errors="replace")}
    except (OSError, http.client.HTTPException) as error:
        return {"problem": f"The service gave no answer: {error}."}


if __name__ == "__main__":
    arguments = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # Whatever the project prints must not pass for the answer.
        json.dump(globals()[sys.argv[1]](**arguments), answer)
