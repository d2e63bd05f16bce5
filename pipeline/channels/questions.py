"""Asks for what is missing, if there is someone to ask."""

import os
import sys
from itertools import takewhile

from rich.console import Console
from rich.prompt import Confirm, Prompt
from rich.text import Text

from pipeline import casting
from pipeline.channels.text import one_line
from pipeline.errors import BadInput
from pipeline.runs import memory_store
from pipeline.settings import Settings
from roles.models import embedded


def description() -> str:
    if is_attended():
        Console(stderr=True).print("Describe what to build. End with a line that holds only a dot, or Ctrl-D.")
        if text := "".join(takewhile(lambda line: line.strip() != ".", sys.stdin)).strip():
            return text
    raise BadInput("No description. Pass --description-file FILE, or --description-file - to read standard input.")


def with_provider(settings: Settings) -> Settings:
    """Unless a model is named, or exactly one key is set."""
    keyed = casting.models_with_keys()
    if not is_attended() or all(casting.chosen(settings).values()) or settings.api_base or len(keyed) == 1:
        return settings
    console = Console(stderr=True)
    keys = {model.partition("/")[0]: key for key, model in (keyed or casting.DEFAULT_MODELS).items()}
    default = next(iter(keys)) if keyed else embedded.NAME
    question = "Which provider? (local needs no key, and manages only tiny projects)"
    answer = Prompt.ask(question, choices=[*keys, embedded.NAME], default=default, console=console)
    if answer == embedded.NAME:
        return settings.model_copy(update={"model": answer})
    if not keyed:
        address = os.getenv(f"{answer.upper()}_API_BASE") or os.getenv(f"{answer.upper()}_BASE_URL") or answer
        question = f"{keys[answer]} (sent to {one_line(address)}, and not stored)"
        os.environ[keys[answer]] = Prompt.ask(Text(question), password=True, console=console).strip()
    return settings.model_copy(update={"model": casting.DEFAULT_MODELS[keys[answer]]})


def offer_lessons(run_id: str) -> None:
    """What the roles proposed to remember. Nothing reaches a later run without a yes."""
    console, store = Console(stderr=True, soft_wrap=True), memory_store()
    for lesson in store.proposals(run_id):
        console.print(Text(f"Proposed lesson: {lesson.text}"))
        if not is_attended():
            console.print(Text(f"  To use it in later runs: trivet memory accept {lesson.id}"))
        elif Confirm.ask("Use it in later runs?", default=False, console=console):
            store.accept(lesson.id)
        else:
            store.forget(lesson.id)


def is_attended() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()
