"""One pytest session, in a process of its own. It reports on each test from the exceptions that the test raised."""

from __future__ import annotations

import asyncio
import faulthandler
import gc
import inspect
import json
import os
import signal
import sys
from collections.abc import Generator
from dataclasses import asdict
from typing import Any, NoReturn

import pytest
from _pytest.assertion import util as assertion

from .failures import clip, compare, explain
from .integrity import Integrity
from .project import ROOT, SCRATCH, Project, relative
from .records import Fault, Imports, Job, Result
from .roster import roster

STACK = SCRATCH / "stack"
SHOW_STACK = signal.SIGUSR2

_OPTIONS = (
    *("--rootdir", str(ROOT), "--capture=no", "--tb=native", "--quiet", "--continue-on-collection-errors"),
    *("-p", "no:faulthandler", "-p", "no:randomly", "-o", "addopts=", "-o", "required_plugins="),
    *("-W", "ignore::pytest.PytestConfigWarning", "-W", "ignore::pytest.PytestUnknownMarkWarning"),
    *("-W", "ignore::pytest.PytestAssertRewriteWarning"),
)
_USUAL_NAMES = {"python_functions": "test", "python_classes": "Test"}
_LOCAL = ("", "localhost", "0.0.0.0", "::", "::1", "testserver")

Wrapper = Generator[None, Any, None]


def spare_plugins() -> None:
    """Rewriting the assertions of installed plugins is slow, and cannot be cached on a read-only disk."""
    setattr(pytest.Config, "_mark_plugins_for_rewrite", lambda *_, **__: None)  # noqa: B010


def run_session(project: Project, job: Job, channel: int) -> NoReturn:
    stack = os.open(STACK, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    faulthandler.enable(stack)
    faulthandler.register(SHOW_STACK, stack)
    # The project may have the name of a module that was loaded ahead of it.
    names = project.names
    for name in [name for name in sys.modules if name.partition(".")[0] in names - {"__main__"}]:
        del sys.modules[name]
    sys.path[:0] = os.environ["PYTHONPATH"].split(os.pathsep)
    sys.argv = ["pytest"]
    spare_plugins()
    job.probe.install()
    reporter = Reporter(project, job, channel)
    pytest.main([*_OPTIONS, *job.probe.options, *job.arguments], plugins=[reporter, job.probe])
    os._exit(1)


class Reporter:
    def __init__(self, project: Project, job: Job, channel: int) -> None:
        self._project = project
        self._job = job
        self._channel = channel
        self._pid = os.getpid()
        self._integrity = Integrity(project)
        self._environment = dict(os.environ)
        self._items: list[pytest.Item] = []
        self._steps: list[tuple[pytest.TestReport, BaseException | None]] = []
        self._hosts: set[str] = set()
        sys.addaudithook(self._audit)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        self._report_escape((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Wrapper:
        self._report_escape((yield))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._fault(excinfo.value, "", "pytest stopped")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not self._items:
            self._fault(excinfo.value, "", "pytest was interrupted")

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        for setting, prefix in _USUAL_NAMES.items():
            session.config.getini(setting).append(prefix)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        report = (yield).get_result()
        path = relative(str(collector.path))
        if report.failed:
            self._fault(report.call.excinfo.value, path, "Cannot be loaded")
        elif report.skipped:
            self._send("skipped", {path: clip(str(report.longrepr[-1]), 300)})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> NoReturn:
        tests = roster(self._project, self._items, session.items)
        if len(tests) < len(self._items):
            gc.freeze()  # Or each collection of garbage would wade through the cases that are not in the sample.
        # Libraries that read their settings at import must not be loaded before whatever made those settings.
        configured = any(self._environment.get(k) != v for k, v in os.environ.items() if not k.startswith("PYTEST"))
        self._send("collected", [vars(test) for test in tests.values()])
        wanted = self._job.keys
        items = [item for item, test in tests.items() if wanted is None or test.key in wanted]
        for position, item in enumerate(items, 1):
            self._send("started", tests[item].key)
            result = self._run(item, items[position] if position < len(items) else None)
            self._send("result", vars(result))
            for fault in self._integrity.faults():
                self._send("fault", asdict(fault))
        self._send("ended", vars(_imports(libraries=not configured)))
        os._exit(0)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        assertion._reprcompare = compare
        yield

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Run a coroutine that no plugin has claimed."""
        if not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}))
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Wrapper:
        raised = call.excinfo
        report = (yield).get_result()
        # For unittest, the exception arrives only while the report is made.
        raised = call.excinfo or raised
        self._steps.append((report, raised.value if raised else None))

    def _run(self, item: pytest.Item, following: pytest.Item | None) -> Result:
        self._steps, self._hosts = [], set()
        # pytest's own account of a failure is slow to make, and nobody reads it.
        vars(item).update(dict.fromkeys(("repr_failure", "_repr_failure_py"), lambda *_, **__: "failed"))
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        result = self._judge(item)
        result.connects = bool(self._hosts)
        remote = sorted(host for host in self._hosts - {*_LOCAL, os.uname().nodename} if not host.startswith("127."))
        if remote and result.outcome in ("failed", "error"):
            result.blame = "test"
            advice = f"It reaches for the network ({clip(remote[0], 100)}), which a test must replace with a fake."
            result.headline, result.detail = f"{advice} {result.headline}", f"{advice}\n{result.detail}"
        result.findings = self._job.probe.findings(item)
        return result

    def _judge(self, item: pytest.Item) -> Result:
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        ran = any(report.when == "call" and not error for report, error in self._steps)
        setbacks = []
        for report, error in self._steps:
            if error is None and report.failed:
                error = pytest.fail.Exception(str(report.longrepr))
            if error is not None:
                if report.passed:
                    self._accuse_hooks(item)
                setbacks.append((_outcome(report), report.when, error))
        # A test may skip some of its subtests and pass the rest.
        for outcome, phase, error in sorted(setbacks, key=lambda setback: setback[0] == "skipped"):
            if outcome != "skipped" or not ran or len(setbacks) >= len(self._steps) - 3:
                return explain(self._project, error, outcome, phase, parameters)
        return Result("passed") if ran else Result("unreached", blame="test", headline="A hook kept it from running.")

    def _accuse_hooks(self, item: pytest.Item) -> None:
        hooks = item.config.hook.pytest_runtest_makereport, item.config.hook.pytest_runtest_logreport
        files = [str(getattr(each.plugin, "__file__", "")) for hook in hooks for each in hook.get_hookimpls()]
        culprit = next(filter(relative, files), "")
        self._send("fault", asdict(self._integrity.accuse(culprit, "A failing test was reported as passed.")))

    def _report_escape(self, outcome: Any) -> None:
        if outcome.excinfo:
            self._fault(outcome.excinfo[1], "", "pytest could not start")

    def _fault(self, error: BaseException, path: str, what: str) -> None:
        result = explain(self._project, error, "error", "collect", {})
        path = path or relative(str(getattr(error, "path", "") or ""))
        self._send("fault", asdict(Fault(str(result.blame), path, f"{what}: {result.headline}\n{result.detail}")))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
            target = arguments[1] if event == "socket.connect" else arguments
            host = target[0] if isinstance(target, tuple) else None
            self._hosts.add(host.decode(errors="replace") if isinstance(host, bytes) else str(host or ""))

    def _send(self, kind: str, content: object, write: Any = os.write, dumps: Any = json.dumps) -> None:
        """`write` and `dumps` are bound early because fixtures that outlive a test may patch them."""
        if os.getpid() != self._pid:
            os._exit(0)
        data = memoryview(dumps([kind, content]).encode() + b"\n")
        while data:
            data = data[write(self._channel, data) :]


def _outcome(report: pytest.TestReport) -> str:
    if report.skipped:
        return "xfailed" if hasattr(report, "wasxfail") else "skipped"
    return "failed" if report.when == "call" else "error"


def _imports(libraries: bool) -> Imports:
    imports = Imports(path=[entry for entry in sys.path if isinstance(entry, str)])
    for name, module in list(sys.modules.items()):
        filename = inspect.getattr_static(module, "__file__", None)
        if isinstance(filename, str) and relative(filename):
            imports.own[name] = relative(filename)
        elif libraries and isinstance(filename, str) and not filename.startswith("/tmp/") and "__main__" not in name:
            imports.libraries.append(name)
    return imports
