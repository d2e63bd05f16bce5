"""Shows a run at a terminal: progress on stderr, the result on stdout."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from pipeline.channels.text import one_line, printable, verbatim
from pipeline.events import Judged, Specified
from pipeline.report import Report, Ruled, Tally
from roles.core.agent import FINISH
from roles.core.events import Event, Noted, Replied, Returned, Streamed, Told
from roles.core.model import Usage

MAX_LISTED = 10
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class Progress:
    """A line for each thing done. At a terminal, a live footer also shows who is at work and what has been spent."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, soft_wrap=True)
        self._spinner = Spinner("dots")
        self._began = time.monotonic()
        self._spent = Usage()
        self._working: dict[str, str] = {}
        self._streamed: Counter[str] = Counter()
        self._live = Live(console=self._console, transient=True, get_renderable=self._footer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def __call__(self, event: Event) -> None:
        match event:
            case Noted():
                self._say("", event.text, "yellow")
            case Told():
                if event.agent not in self._working:
                    self._say(event.agent, "at work", "dim")
                self._working[event.agent] = "thinking"
                if self._console.is_terminal:
                    self._live.start()  # no sooner, or it would fight with a download's progress bar
            case Streamed():
                self._streamed[event.agent] += len(event.text) + len(event.arguments)
                self._working[event.agent] = f"writing, about {self._streamed[event.agent] // 4:,} tokens"
            case Replied():
                self._spent += event.reply.usage
                self._streamed[event.agent] = 0
                self._working[event.agent] = ", ".join(dict.fromkeys(call.name for call in event.reply.calls))
                if not event.reply.calls:  # a subagent's report, or a summary
                    del self._working[event.agent]
            case Returned(ok=False):
                self._say(event.agent, f"{event.caption}: {event.text}", "red")
            case Returned() if event.caption == FINISH:
                self._working.pop(event.agent, None)
                self._say(event.agent, f"done ({_spending(self._spent)} so far)")
            case Returned():
                self._say(event.agent, event.caption)
            case Specified(spec=spec):
                counts = f"{len(spec.behaviours)} requirements, {len(spec.examples)} examples"
                self._say("spec", f"{spec.name}, a {spec.kind}: {counts}", "bold")
            case Ruled():
                self._say("dispute", f"{event.subject} {'upheld' if event.upheld else 'rejected'}: {event.reason}")
            case Judged():
                self._working.clear()
                self._say("gate", _standing(event), "green" if event.verdict.passed else "red")

    def _say(self, who: str, text: str, style: str = "") -> None:
        clock = f"{time.monotonic() - self._began:5.0f}s "
        name = f"{one_line(who):11} " if who else ""
        self._console.print(Text.assemble((clock, "dim"), (name, "cyan"), (one_line(text, 160 if who else 600), style)))

    def _footer(self) -> RenderableType:
        working = dict(self._working) or {"gate": "running the tests"}  # a copy: this runs on the display's thread
        lines = [Text(f"  {one_line(who)}: {one_line(what)}") for who, what in working.items()]
        self._spinner.update(text=Text(f"{time.monotonic() - self._began:.0f} s, {_spending(self._spent)}", "dim"))
        return Group(*lines, self._spinner)


def show_report(report: Report) -> None:
    console = Console(soft_wrap=True, markup=False, highlight=False, emoji=False)
    if report.diff:
        console.print(coloured(report.diff.replace("\r\n", "\n")))
    tally = f"  {report.tests.passed} of {report.tests.counted} tests ({report.score:g}%)" if report.iterations else ""
    colour = {"pass": "green", "paused": "yellow"}.get(report.verdict, "red")
    console.print(Text.assemble("\n", (report.verdict.upper(), f"bold {colour}"), tally))
    for reason in report.reasons[:MAX_LISTED]:
        console.print(f"  {one_line(reason, 600)}")
    for title, remarks, limit in (
        ("Still failing", report.failing, MAX_LISTED),
        ("Old tests that were rewritten or removed for this change", report.retired, len(report.retired)),
        ("Old tests that did not pass before, and so guard nothing", report.left_out, 3),
    ):
        if remarks:
            lines = [one_line(f"{remark.id}: {remark.why}", 300) for remark in remarks[:limit]]
            lines += [f"and {len(more)} more"] if (more := remarks[limit:]) else []
            console.print("\n  ".join((f"\n{title}:", *lines)))
    for sentence, commands in _next_steps(report):
        console.print(f"\n{sentence}")
        for command in commands:
            console.print(f"  {printable(command)}", style="bold")
    console.print(
        f"\nRun {report.run_id}{', a replay' if report.replay else ''}: {_spending(report.usage)}", style="dim"
    )


def coloured(preview: str) -> Text:
    """A diff in colour, or any other text as it is."""
    is_diff = preview.startswith("--- ")
    lines = verbatim(preview).splitlines()
    return Text("\n").join(Text(line, _DIFF_STYLES.get(line[:1], "") if is_diff else "") for line in lines)


def _next_steps(report: Report) -> Iterator[tuple[str, tuple[str, ...]]]:
    folder, passed = shlex.quote(report.output_dir or ""), report.verdict == "pass"
    if report.diff and passed:
        yield "The change is applied. To take it back:", (f"trivet revise {folder} --undo",)
    elif report.output_dir:
        sentence = f"{'The project' if passed else 'The best attempt'} is ready, with a REPORT.md. To build and run it:"
        yield sentence, (f"cd {folder}", *report.commands)
    if not passed and (report.iterations or report.verdict == "paused"):
        yield f"{'Your files are untouched. ' if report.diff else ''}To go on:", (f"trivet resume {report.run_id}",)


def _spending(usage: Usage) -> str:
    return f"{usage.tokens:,} tokens, cost {usage.price}"


def _standing(judged: Judged) -> str:
    tests = Tally.of(judged.evidence.cases)
    text = f"iteration {judged.iteration}: {tests.passed} of {tests.counted} tests pass"
    if judged.examples:
        answered = sum(answer.passed for answer in judged.examples.values())
        text += f", {answered} of {len(judged.examples)} examples hold in the container"
    return text
