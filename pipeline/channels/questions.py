"""Asks for what is missing, if there is someone to ask."""

import os
import sys
from itertools import takewhile

from rich.console import Console
from rich.prompt import Prompt

from pipeline import casting
from pipeline.errors import BadInput
from pipeline.settings import Settings
from roles.models import embedded


def description() -> str:
    if _is_attended():
        Console(stderr=True).print("Describe what to build. End with a line that holds only a dot, or Ctrl-D.")
        if text := "".join(takewhile(lambda line: line.strip() != ".", sys.stdin)).strip():
            return text
    raise BadInput("No description. Pass --description-file FILE, or --description-file - to read standard input.")


def with_provider(settings: Settings) -> Settings:
    """Unless a model is named, or exactly one key is set."""
    keyed = casting.models_with_keys()
    if not _is_attended() or all(casting.chosen(settings).values()) or settings.api_base or len(keyed) == 1:
        return settings
    console = Console(stderr=True)
    keys = {model.partition("/")[0]: key for key, model in (keyed or casting.DEFAULT_MODELS).items()}
    default = next(iter(keys)) if keyed else embedded.NAME
    question = "Which provider? (local needs no key, and manages only tiny projects)"
    answer = Prompt.ask(question, choices=[*keys, embedded.NAME], default=default, console=console)
    if answer == embedded.NAME:
        return settings.model_copy(update={"model": answer})
    if not keyed:
        os.environ[keys[answer]] = Prompt.ask(f"{keys[answer]} (not stored)", password=True, console=console).strip()
    return settings.model_copy(update={"model": casting.DEFAULT_MODELS[keys[answer]]})


def _is_attended() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()
