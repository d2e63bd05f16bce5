"""Shows a proposed spec at a terminal, and lets the user edit it or answer the architect."""

import os
import shlex
import subprocess
from pathlib import Path

from rich.console import Console
from rich.text import Text

from pipeline import review
from pipeline.channels.text import one_line
from pipeline.errors import BadInput
from pipeline.runs import Job

_ASK = "Enter to go on, [e]dit the spec, [l]ater, or type a reply to the architect: "


def show(folder: Path, job: Job) -> None:
    fields, (spec, _) = review.load(folder / review.FILE), review.read(folder / review.FILE, job)
    sections = {
        "Requirements": spec.behaviours,
        "Modules": [", ".join(module.path for module in spec.modules)],
        "Packages": spec.third_party_packages,
        "Old tests that may be rewritten": [f"{each.test}: {each.reason}" for each in getattr(spec, "retired", ())],
        "Assumptions": fields.get("assumptions", ()),
        "Questions": fields.get("questions", ()),
    }
    console = Console(stderr=True, soft_wrap=True)
    console.print(Text(f"\n{one_line(spec.summary, 600)}", "bold"))
    for title, lines in sections.items():
        if lines:
            console.print(Text.assemble((f"\n{title}", "bold"), *(f"\n  - {one_line(line, 1000)}" for line in lines)))


def is_done(folder: Path, job: Job) -> bool:
    """False if the user leaves it for later."""
    console, file = Console(stderr=True, soft_wrap=True), folder / review.FILE
    while True:
        try:
            match (typed := console.input(Text(f"\n{_ASK}")).strip()).lower():
                case "l" | "later" | "q" | "n" | "no":
                    return False
                case "e" | "edit":
                    _edit(file)
                    show(folder, job)
                    continue
                case "" | "y" | "yes":
                    pass
                case _:
                    review.add_reply(file, typed, folder.name)
            review.read(file, job)
            return True
        except (BadInput, OSError) as error:
            console.print(Text(one_line(str(error), 600), "red"))
        except (KeyboardInterrupt, EOFError):
            return False


def _edit(file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    subprocess.run([*shlex.split(editor, posix=os.name != "nt"), str(file)], check=False)
