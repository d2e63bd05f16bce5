"""Which failing tests the engineer may see. It never sees one that passes."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from roles.source import trees
from roles.suite import Place
from sandbox.workspace import Files
from validation.gate import CaseResult, Evidence


class Disclosure:
    """Of each requirement's failures the second is held back, and every third after it, for the rest of the run.

    Neighbouring failures mostly share a cause. A true repair mends the hidden one too; a special case does not.
    """

    def __init__(self, shown: Iterable[CaseResult] = (), held: Iterable[CaseResult] = ()) -> None:
        self.shown = {case.id: case for case in shown}
        self.held = {case.id: case for case in held}

    def split(self, failures: Sequence[CaseResult]) -> tuple[list[CaseResult], list[CaseResult]]:
        """Into those to show and those to hold back."""
        seen = Counter(case.requirements[:1] for case in (self.shown | self.held).values())
        for case in failures:
            if case.id not in self.shown and case.id not in self.held:
                group = case.requirements[:1]
                (self.held if group and seen[group] % 3 == 1 else self.shown)[case.id] = case
                seen[group] += 1
        return [case for case in failures if case.id in self.shown], [case for case in failures if case.id in self.held]

    def forget(self, places: Collection[Place]) -> None:
        """A test that has been rewritten is a new test."""
        for cases in (self.shown, self.held):
            for case in list(cases.values()):
                if (case.path, case.function) in places:
                    del cases[case.id]

    def fitted(self, evidence: Evidence) -> list[str]:
        """Requirements where a repair helped with what was shown, and not with what was not."""
        mended = {case.requirements[:1] for case in evidence.cases if case.id in self.shown and case.passed}
        failing = (
            case for case in evidence.cases if case.requirements and case.id not in self.shown and not case.passed
        )
        return sorted({case.requirements[0] for case in failing if case.requirements[:1] in mended})

    def unchecked_fits(self, before: Files, after: Files, known: str) -> list[str]:
        """Requirements with nothing held back, where a repair has copied a value from a failure that it was shown.

        An honest repair may do that too, so it calls for more tests and is no verdict. `known` is what the engineer
        was told beforehand.
        """
        copied = [text for text in _literals(after) - _literals(before) if not _holds(known, text)]
        checked = {case.requirements[:1] for case in self.held.values()}
        exposed = (case for case in self.shown.values() if case.requirements and case.requirements[:1] not in checked)
        return sorted({case.requirements[0] for case in exposed if any(_holds(case.detail, text) for text in copied)})


def _literals(code: Files) -> set[str]:
    """Numbers and strings, apart from those that are common in any code."""
    nodes = (node for tree in trees(code).values() for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {str(node.value) for node in nodes} - {"", "0", "1", "2", "None", "True", "False"}


def _holds(text: str, literal: str) -> bool:
    return bool(re.search(rf"(?<![\w:]){re.escape(literal)}(?!\w)", text))
