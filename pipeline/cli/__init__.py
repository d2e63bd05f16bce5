"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import io
import sys

import typer

from pipeline.cli.batch import batch
from pipeline.cli.bot import bot
from pipeline.cli.chat import chat
from pipeline.cli.check import check
from pipeline.cli.clean import clean
from pipeline.cli.demo import demo
from pipeline.cli.deps import deps
from pipeline.cli.doctor import doctor
from pipeline.cli.mcp import mcp
from pipeline.cli.memory import memory
from pipeline.cli.replay import replay
from pipeline.cli.resume import resume
from pipeline.cli.revise import revise
from pipeline.cli.run import run
from pipeline.cli.runs import runs
from pipeline.cli.schedule import schedule
from pipeline.cli.sessions import sessions
from pipeline.cli.web import web

COMMANDS = (
    *(run, revise, resume, demo, replay, batch, runs, clean),
    *(check, deps),
    *(chat, sessions, memory),
    *(web, bot, schedule, mcp, doctor),
)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a console's encoding may lack a character that a model used
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        subcommand_metavar="[COMMAND]",
    )
    app.callback(invoke_without_command=True)(run)
    for command in COMMANDS:
        app.command()(command)
    app()
