"""Finds the packages that code needs, refuses wrong ones, locks and installs the rest, and confirms the result."""

from validation.imports.declared import Declared, declared
from validation.imports.dependencies import Dependencies, Environment
from validation.imports.installed import confirm, signatures
from validation.imports.problems import IndexUnavailable, Problem, beyond
from validation.imports.resolve import Resolution, Resolver
from validation.imports.search import Adviser, Hit, SearchUnavailable, WebSearch

__all__ = [
    "Adviser",
    "Declared",
    "Dependencies",
    "Environment",
    "Hit",
    "IndexUnavailable",
    "Problem",
    "Resolution",
    "Resolver",
    "SearchUnavailable",
    "WebSearch",
    "beyond",
    "confirm",
    "declared",
    "signatures",
]
