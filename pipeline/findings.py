"""What is wrong with the code, as far as an engineer may be told."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from roles.prompts import prompt
from roles.spec import Spec
from roles.suite import Place, excerpt
from sandbox.workspace import Files
from validation.gate import CaseResult
from validation.gate.examples import ExampleResult

MAX_SHOWN = 10
MAX_EXCERPT = 8_000  # characters


@dataclass(frozen=True)
class Findings:
    spec: Spec
    suite: Files
    problems: Sequence[str]
    failures: Sequence[CaseResult]
    held: Sequence[CaseResult]
    examples: Mapping[str, ExampleResult]

    def __bool__(self) -> bool:
        return bool(self.problems or self.failures or self.held or self.examples)

    def __str__(self) -> str:
        return prompt(
            "findings",
            spec=self.spec,
            problems=self.problems,
            failures=self.failures[:MAX_SHOWN],
            unshown=len(self.failures[MAX_SHOWN:]),
            held_back=sorted({case.requirements[0] for case in self.held}),
            examples=self.examples,
            excerpt=self._source(*self.failures[:MAX_SHOWN])[:MAX_EXCERPT],
        )

    def split(self, whose: Callable[[str], set[str]]) -> dict[str, Self]:
        """By engineer. `whose` is given all that is known of one finding, as text."""
        tests = {Place(case.path, case.function): case for case in (*self.failures, *self.held)}
        sources = {place: self._source(case) for place, case in tests.items()}
        problems = {text: whose(text) for text in self.problems}
        cases = {
            case.id: whose(f"{sources[Place(case.path, case.function)]}\n{case.detail}")
            for case in (*self.failures, *self.held)
        }
        examples = {name: whose(f"{each.example.input}\n{each.actual}") for name, each in self.examples.items()}
        return {
            name: replace(
                self,
                problems=[text for text in self.problems if name in problems[text]],
                failures=[case for case in self.failures if name in cases[case.id]],
                held=[case for case in self.held if name in cases[case.id]],
                examples={id_: each for id_, each in self.examples.items() if name in examples[id_]},
            )
            for name in sorted(set[str]().union(*problems.values(), *cases.values(), *examples.values()))
        }

    def _source(self, *cases: CaseResult) -> str:
        return excerpt(self.suite, {Place(case.path, case.function) for case in cases}, with_data=False)
