"""Puts an agent's questions to the user at a terminal."""

import asyncio
import signal

from prompt_toolkit import PromptSession
from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from pipeline.channels.terminal import coloured
from pipeline.channels.text import verbatim
from roles.core.permissions import Answer, Question


async def ask(question: Question, console: Console) -> Answer:
    # Not the panel's title, which would be cut to fit.
    console.print(Text(verbatim(f"{question.agent} asks: {question.title}"), "bold"))
    console.print(Panel(coloured(question.preview)), soft_wrap=False)
    if question.for_session:
        console.print(Text(f"For the session means: {verbatim(question.for_session)}", "dim"))
    choices = "[y]es, for the [s]ession, [n]o" if question.for_session else "[y]es, [n]o"
    session = PromptSession[str](f"Allow? {choices}, or type why not: ")
    while True:
        try:
            if answer := _answer((await session.prompt_async(handle_sigint=False)).strip(), question):
                return answer
        except KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)  # as anywhere else in a turn, Ctrl-C ends it
            await asyncio.sleep(0.5)  # cancelled, unless the question is a background job's
            return Answer("no")
        except EOFError:
            return Answer("no")


def _answer(typed: str, question: Question) -> Answer | None:
    match typed.lower():
        case "y" | "yes":
            return Answer("once")
        case "s" | "session":
            return Answer("session") if question.for_session else None
        case "n" | "no":
            return Answer("no")
    return Answer("no", f"The user says: {typed}") if typed else None
