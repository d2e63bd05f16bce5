"""Long tool results: a preview for the model, and the whole in a file that it can read or search."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field

from roles.capabilities.compaction.clipping import clip, size
from roles.core.events import Returned
from roles.core.session import Session

LINE = 300  # characters; longer lines are folded, so that every part of an output can be reached
NOTICE = 120  # bytes
_CUT = re.compile(r"\[Cut: .* id (\w{8})\.]\n")


class ReadOutput(BaseModel):
    """Read or search a tool result that was cut or cleared."""

    id: str = Field(pattern=r"^[0-9a-f]{8}$")
    first_line: int = Field(1, ge=1)
    text: str = Field("", description="only the lines that hold this")


class Outputs:
    def __init__(self, folder: Path, session: Session) -> None:
        self._folder, self._session = folder, session

    def shorten(self, result: Returned, limit: int) -> Returned:
        if size(result.text) <= limit:
            return result
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        id_ = _id(result.text)
        self._path(id_).write_bytes(result.text.encode(errors="replace"))
        lines = sum(1 for _ in _lines(result.text))
        notice = f"[Cut: {lines:,} lines in all. See read_output with id {id_}.]"
        return result.model_copy(update={"text": f"{notice}\n{clip(result.text, limit - NOTICE)}"})

    def read(self, call: ReadOutput, limit: int) -> str:
        if not (whole := self._load(call.id)):  # no failure, or a replay whose output differs would stall on it
            return f"No result has the id {call.id}."
        wanted = re.compile(re.escape(call.text), re.I)
        page: list[str] = []
        room = limit - NOTICE
        for number, (begin, end) in enumerate(_lines(whole), 1):
            hit = wanted.search(whole, begin, end + len(call.text))  # one may cross a fold
            if number < call.first_line or not hit or hit.start() > end:
                continue
            line = f"{number}: {whole[begin:end]}" if call.text else whole[begin:end]
            room -= size(line) + 1
            if room < 0 and page:
                return "\n".join((*page, f"[Go on with first_line {number}.]"))
            page.append(line)
        return "\n".join(page) or "No such line."

    def _load(self, id_: str) -> str:
        if self._path(id_).is_file():
            return self._path(id_).read_bytes().decode()
        # A result that was cleared without having been cut is whole in the log.
        texts = (event.text for event in reversed(self._session.events) if isinstance(event, Returned))
        return next((text for text in texts if _id(text) == id_), "")

    def _path(self, id_: str) -> Path:
        return self._folder / f"{id_}.txt"


def stub(result: Returned) -> str:
    cut = _CUT.match(result.text)
    return f"[Cleared. See read_output with id {cut[1] if cut else _id(result.text)}.]"


def _id(text: str) -> str:
    """By content, so that an agent that keeps getting the same long result is still seen to repeat itself."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _lines(text: str) -> Iterator[tuple[int, int]]:
    return (match.span(1) for match in re.finditer(rf"(?!\Z)(.{{0,{LINE}}})\n?", text))
