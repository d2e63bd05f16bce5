"""/build: from a description to a verdict and a zip."""

import io

from aiogram.types import Message

from pipeline.archive import zipped
from pipeline.channels.telegram.api import Api
from pipeline.channels.text import one_line
from pipeline.errors import BadInput
from pipeline.events import Specified
from pipeline.inputs import MAX_TEXT, text_in
from pipeline.records import Record
from pipeline.report import Report

HOW = "Write the description after /build, or send it as a text file with the caption /build."
MAX_LISTED = 10


async def description_in(message: Message, typed: str, api: Api) -> str:
    """What was typed after the command, and the file that came with it or that it replies to."""
    parts = [typed]
    if document := message.document or (message.reply_to_message and message.reply_to_message.document):
        name = one_line(document.file_name or "The file")
        if (document.file_size or 0) > MAX_TEXT:
            raise BadInput(f"{name} is past the limit of {MAX_TEXT // 1024} KiB.")
        parts.append(text_in(io.BytesIO(await api.download(document)), name))
    if not (description := "\n\n".join(parts).strip()):
        raise BadInput(f"The description is empty. {HOW}")
    return description


def verdict_of(report: Report) -> str:
    tally = f": {report.tests.passed} of {report.tests.counted} tests ({report.score:g}%)" if report.iterations else ""
    failing = [one_line(f"{case.id}: {case.why}") for case in report.failing[:MAX_LISTED]]
    more = [f"and {len(report.failing) - MAX_LISTED} more"] if report.failing[MAX_LISTED:] else []
    paragraphs = (
        [report.verdict.upper() + tally, *(one_line(reason, 400) for reason in report.reasons[:MAX_LISTED])],
        failing and ["Still failing:", *failing, *more],
        report.commands and ["To build and run it, in the unpacked folder:", *report.commands],
        [f"Run {report.run_id}: {report.usage.tokens:,} tokens, cost {report.usage.price}"],
    )
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def archive_of(record: Record) -> tuple[str, bytes] | None:
    """Its name and content, or None if the run left no project."""
    if not (files := record.project()):
        return None
    name = next((event.spec.name for event in record.events() if isinstance(event, Specified)), record.id)
    return f"{name}.zip", zipped(files, name)
