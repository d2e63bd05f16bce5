"""The gate: runs a project's tests, tests those tests, and computes the verdict."""

from validation.gate.evidence import CaseResult, Evidence, Fault, Mutant, Strength, requirements_of
from validation.gate.gate import Gate
from validation.gate.junit import junit
from validation.gate.verdict import Verdict, decide

__all__ = [
    "CaseResult",
    "Evidence",
    "Fault",
    "Gate",
    "Mutant",
    "Strength",
    "Verdict",
    "decide",
    "junit",
    "requirements_of",
]
