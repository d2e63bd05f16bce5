"""Notices when the project replaces a part of the machinery that decides whether a test fails."""

from __future__ import annotations

import builtins
import doctest
import math
import re
import unittest
from collections.abc import Iterator
from typing import Any
from unittest import mock

import pytest
from _pytest import outcomes, python, reports, runner
from _pytest import unittest as pytest_unittest

from .project import Project, file_of, relative
from .records import Fault

_GUARDED: tuple[tuple[Any, str], ...] = (
    (builtins, "AssertionError|abs|all|any|isinstance|len|round|sorted"),
    (math, "isclose"),
    (doctest.OutputChecker, "check_output"),
    (unittest.TestCase, "_?(assert|fail|base|call|getAssert).*|run"),
    (mock.NonCallableMock, "assert.*"),
    (pytest, "approx|fail|raises|warns"),
    (outcomes, "fail"),
    (python, "pytest_pyfunc_call"),
    (python.Function, "runtest"),
    (pytest_unittest.TestCaseFunction, "runtest|add.*|_addexcinfo"),
    (type(pytest.approx(1)), "__eq__"),
    (reports.TestReport, "__init__|from_item_and_call"),
    (reports.BaseReport, "passed|failed"),
    (runner.CallInfo, "__init__|from_call"),
    (runner, "call_and_report|runtestprotocol|pytest_runtest_.*"),
)


class Integrity:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._parts = [
            (owner, name, part)
            for owner, pattern in _GUARDED
            for name, part in vars(owner).items()
            if re.fullmatch(pattern, name)
        ]

    def faults(self) -> Iterator[Fault]:
        for owner, name, original in self._parts:
            part = vars(owner).get(name)
            if part is not original:
                filename = file_of(part)
                # Plugins such as pytest-mock wrap some of these in good faith.
                if "-packages/" not in filename:
                    yield self.accuse(filename, f"{owner.__name__}.{name} was replaced, so results cannot be trusted.")

    def accuse(self, filename: str, message: str) -> Fault:
        path = relative(filename)
        return Fault("test" if path in self._project.tests else "code", path, message)
