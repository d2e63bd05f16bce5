"""Options that several commands share. None means "not given", so that the environment and the files can fill in."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option


def option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


Model = Annotated[str | None, option("ID", "Any litellm id, or local, local/HUB_ID or a folder. [default: by API key]")]
ApiBase = Annotated[str | None, option("URL", "The address of the model's server.")]
ContextSize = Annotated[int | None, option("N", "The model's context, if not listed. [default: 32768 for Ollama]")]
BaseImage = Annotated[str | None, option("IMAGE", "The image to build on. [default: python:3.12-slim]")]
OutputDir = Annotated[Path | None, option("DIR", "A new or empty folder. [default: ./PROJECT-NAME]")]
Threshold = Annotated[float | None, option("PERCENT", "The share of tests that must pass. [default: 90]")]
Search = Annotated[str | None, option("true|false", "Let the agents use the web. [default: true]")]
AllowPackage = Annotated[list[str] | None, option("NAME", "Trust this package. May be repeated.")]
DenyPackage = Annotated[list[str] | None, option("NAME", "Never install this package. May be repeated.")]
StrongModel = Annotated[str | None, option("ID", "A model to take over when the repairs fail.")]
Price = Annotated[str | None, option("IN,OUT", "Dollars per million tokens, for an unlisted model.")]
MaxIterations = Annotated[int | None, option("N", "The first attempt and its repairs. [default: 2]")]
BudgetUsd = Annotated[float | None, option("N", "Money for all agents together. [default: 10]")]
BudgetTokens = Annotated[int | None, option("N", "Tokens for all agents together. [default: 2000000]")]
BudgetMinutes = Annotated[float | None, option("N", "Time for all agents together. [default: 60]")]
ReviewSpec = Annotated[bool, Option("--review-spec", help="Stop after the architect, to read and edit the spec.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
