"""Puts a change into the user's folder, or takes it out again: all of it or none, and never over their own edit."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pipeline.errors import BadInput
from pipeline.records import Record, records
from pipeline.report import Report
from pipeline.runs import ORIGINAL, PROJECT, Job, Run
from roles.capabilities.files.text import decoded, diff
from sandbox.workspace import Files, Workspace, WorkspaceError

UNDONE = "undone"


class Conflict(Exception):
    pass


def conclude(job: Job, run: Run, revised: Files, report: Report) -> Report:
    """Keep the revised project with the run, and on a pass apply it."""
    kept = run.keep(revised)
    report = report.model_copy(update={"diff": _diff(job.original, revised)})
    if report.verdict != "pass":
        return report
    (run.folder / UNDONE).unlink(missing_ok=True)
    _copy_modes(job.original.keys() - revised.keys(), job.folder, run.folder / ORIGINAL)
    try:
        _apply(job.folder, job.original, revised)
    except Conflict as conflict:
        reason = (
            f"The change passed, but was not applied: {conflict}. "
            f"Merge it from {kept}, or set your edit aside and run `trivet resume {run.id}`."
        )
        return report.model_copy(update={"verdict": "error", "reasons": (reason,)})
    return report.model_copy(update={"output_dir": str(job.folder)})


def undo(folder: Path) -> tuple[Record, list[str]]:
    """Take back the folder's latest revision that still stands. Gives its run, and the paths put back."""
    here = (each for each in records() if each.started and Path(each.started.folder) == folder.resolve())
    concluded = (
        each for each in here if each.started and each.started.task == "revise" and (each.folder / PROJECT).exists()
    )
    for record in sorted(concluded, key=lambda each: -(each.folder / PROJECT).stat().st_mtime_ns):
        if not (record.folder / UNDONE).exists() and _has_reached(folder, record):
            revised, original = record.project(), record.original()
            try:
                paths = _apply(folder, revised, original)
            except Conflict as conflict:
                raise BadInput(f"Nothing was undone: {conflict}. The earlier files are in {record.folder}.") from None
            _copy_modes(original.keys() - revised.keys(), record.folder / ORIGINAL, folder)
            (record.folder / UNDONE).touch()
            return record, paths
    raise BadInput(f"There is no revision of {folder} to undo.")


def _has_reached(folder: Path, record: Record) -> bool:
    """A run that was killed while it applied its change has left a part of it."""
    if record.status not in ("interrupted", "error"):
        return record.status == "pass"
    workspace, revised = Workspace(folder), record.project()
    return any(_holds(workspace, path, revised.get(path)) for path in _changed(record.original(), revised))


def _apply(folder: Path, old: Files, new: Files) -> list[str]:
    """A file that is already as it should be is fine, so work that was cut short can be done again."""
    workspace, paths = Workspace(folder), _changed(old, new)
    pending = [path for path in paths if not _holds(workspace, path, new.get(path))]
    if edited := [path for path in pending if not _holds(workspace, path, old.get(path))]:
        raise Conflict(f"{', '.join(edited)} changed meanwhile, or lies behind a link or out of the run's sight")
    done: list[str] = []
    try:
        for path in sorted(pending, key=lambda path: path in new):  # a file may have to make way for a folder
            _put(workspace, path, new.get(path))
            done.append(path)
    except BaseException:
        for path in reversed(done):
            with suppress(OSError, WorkspaceError):
                _put(workspace, path, old.get(path))
        raise
    return paths


def _copy_modes(paths: Iterable[str], source: Path, target: Path) -> None:
    """So that a file which the change deletes comes back as private, or as executable, as it was."""
    for path in paths:
        with suppress(FileNotFoundError):
            shutil.copymode(source / path, target / path)


def _put(workspace: Workspace, path: str, content: bytes | None) -> None:
    if content is not None:
        workspace.write(path, content)
        return
    workspace.delete(path)
    for parent in PurePosixPath(path).parents[:-1]:
        workspace.remove_if_empty(str(parent))


def _holds(workspace: Workspace, path: str, content: bytes | None) -> bool:
    with suppress(WorkspaceError):
        version = workspace.version(path)
        return workspace.locate(path) == path and (version.content if version else None) == content
    return False


def _changed(old: Files, new: Files) -> list[str]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def _diff(old: Files, new: Files) -> str:
    def text(files: Files, path: str) -> str | None:
        return decoded(files[path]) if path in files else None

    return "".join(
        f"Binary file {path} differs\n"
        if b"\0" in old.get(path, b"") + new.get(path, b"")
        else diff(path, text(old, path), text(new, path))
        for path in _changed(old, new)
    )
