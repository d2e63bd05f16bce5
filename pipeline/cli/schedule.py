"""`trivet schedule`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli.options import option

if TYPE_CHECKING:
    from pipeline.schedules.store import Ending

ACTIONS = "list | add NAME | remove NAME | run NAME | serve | tick"


def schedule(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(metavar=f"[{ACTIONS}]", show_default=False)] = None,
    when: Annotated[str | None, option("TIME", "An interval (30m, 6h, 1d), or cron's five fields.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Run the tests on the newest dependencies.")] = False,
    task: Annotated[str | None, option("TEXT", "Have the assistant do this.")] = None,
    heartbeat: Annotated[Path | None, option("FILE", "Work through this checklist; report only trouble.")] = None,
    folder: Annotated[Path | None, option("DIR", "Where the work is done. [default: .]")] = None,
    allow: Annotated[list[str] | None, option("RULE", "A right beyond reading. May be repeated.")] = None,
    telegram: Annotated[bool, typer.Option("--telegram", help="Also send the results there.")] = False,
    zone: Annotated[str | None, option("NAME", "Such as Europe/Berlin. [default: this machine's]")] = None,
    pass_threshold: Annotated[float | None, option("PERCENT", "For a check. [default: 100]")] = None,
    budget_usd: Annotated[float | None, option("N", "Money for each run. [default: 1]")] = None,
    budget_tokens: Annotated[int | None, option("N", "Tokens for each run. [default: 500000]")] = None,
    budget_minutes: Annotated[float | None, option("N", "Time for each run. [default: 15]")] = None,
) -> None:
    """Have work done at set times.

    `serve` runs the schedules until it is stopped, `tick` runs what is due and exits, and `run` runs one now.
    The options are for `add`, as in: trivet schedule add nightly --when '0 3 * * *' --check
    """
    from pipeline import settings
    from pipeline.channels.text import printable
    from pipeline.cli.outcome import expected_errors, wait_for
    from pipeline.errors import BadInput
    from pipeline.schedules.results import overview
    from pipeline.schedules.scheduler import Scheduler
    from pipeline.schedules.store import Store

    def say(text: str) -> None:
        typer.echo(printable(text))

    store, words = Store(), words or ["list"]
    given = {name: value for name, value in context.params.items() if name != "words" and _is_given(value)}
    with expected_errors(as_json=False):
        match words:
            case ["add", name]:
                say(_add(name, given))
            case [action, *_] if given and action != "add":
                raise BadInput(f"--{next(iter(given)).replace('_', '-')} goes only with `add`.")
            case ["list"]:
                say(overview(store.entries()))
                if waiting := len(store.unsent()):
                    say(f"\nResults that are still to be sent to Telegram: {waiting}")
            case ["remove", name]:
                store.remove(name)
            case ["run", name]:
                raise _exit([wait_for(Scheduler(settings.load({}), say).run_now(name))])
            case ["tick"]:
                raise _exit(wait_for(Scheduler(settings.load({}), say).tick()))
            case ["serve"]:
                scheduler = Scheduler(settings.load({}), say)
                typer.echo(f"Schedules: {len(store.entries())}. They run until this is stopped.", err=True)
                wait_for(scheduler.keep_time())
            case _:
                raise BadInput(f"Use: trivet schedule [{ACTIONS}]")


def _is_given(value: object) -> bool:
    return value is not False and value not in (None, (), [])


def _add(name: str, given: dict[str, Any]) -> str:
    import time

    from pipeline.channels.telegram import outbox
    from pipeline.errors import BadInput
    from pipeline.schedules.schedule import Schedule
    from pipeline.schedules.store import Store
    from pipeline.schedules.timing import Timing
    from pipeline.schedules.work import check_folder
    from sandbox.workspace import Workspace

    kinds = given.keys() & {"check", "task", "heartbeat"}
    if len(kinds) != 1 or "when" not in given:
        raise BadInput("A schedule needs --when, and one of --check, --task TEXT and --heartbeat FILE.")
    kind, workspace = kinds.pop(), Workspace(Path(given.pop("folder", ".")))
    value = given.pop(kind)
    if kind != "check" and "pass_threshold" in given:
        raise BadInput("--pass-threshold goes only with --check.")
    text = workspace.locate(str(Path(value).absolute())) if kind == "heartbeat" else value if kind == "task" else ""
    timing = Timing.of(given.pop("when"), given.pop("zone", None), time.time())
    made = Schedule.of(workspace.root, name=name, timing=timing, kind=kind, text=text, **given)
    check_folder(made, workspace)
    lines = [made.describe(), "", Store().add(made).outlook]
    if made.telegram and not outbox.is_configured():
        lines.append("Telegram is not set up here. Results will wait for a scheduler that can reach it.")
    return "\n".join(lines)


def _exit(endings: "list[Ending]") -> typer.Exit:
    from pipeline.cli.outcome import FAIL, PASS, TROUBLE

    statuses = {"pass": PASS, "quiet": PASS, "fail": FAIL}
    return typer.Exit(max((statuses.get(ending, TROUBLE) for ending in endings), default=PASS))
