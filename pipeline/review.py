"""The spec as a file that the user can read and edit."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from pipeline.errors import BadInput
from pipeline.inputs import read_text
from pipeline.runs import Job
from roles.change import Change
from roles.spec import Spec
from sandbox.workspace import Workspace

FILE = "spec.yaml"
_HEADER = """\
# Edit anything below `assumptions`, then run: trivet resume {run_id}
# Or answer in `reply`, and the architect will revise the spec for you to review again.
"""


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Sentences become blocks, in which the user can type quotes and colons freely."""
        style = "|" if "\n" in data else ">" if len(data) > 60 or "'" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Dumper.add_representer(str, _Dumper.represent_str)


def write(file: Path, proposal: Spec, run_id: str) -> None:
    fields = proposal.model_dump(mode="json", exclude={"first"}, exclude_none=True)
    _save(file, {"reply": "", "questions": (), "assumptions": ()} | fields, run_id)


def add_reply(file: Path, reply: str, run_id: str) -> None:
    _save(file, load(file) | {"reply": reply}, run_id)


def load(file: Path) -> dict[str, Any]:
    try:
        # This loader takes every value as text, so that an output of 007 or `no` stays what the user typed.
        fields = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise BadInput(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):
        raise BadInput(f"{file} holds no spec.")
    return fields


def read(file: Path, job: Job) -> tuple[Spec, str]:
    """The spec, and the user's reply to the architect."""
    fields, kind = load(file), Change if job.original else Spec
    if unknown := fields.keys() - {"reply", "questions", "assumptions", *kind.model_fields}:
        raise BadInput(f"{file}: a spec has no field `{min(unknown)}`.")
    try:
        return kind.model_validate(fields), str(fields.get("reply", "")).strip()
    except ValidationError as error:
        first = error.errors()[0]
        hint = ". Put text that holds a colon in quotes" if isinstance(first["input"], dict) and first["loc"] else ""
        raise BadInput(f"{file}: {'.'.join(map(str, first['loc']))} {first['msg']}{hint}.") from None


def _save(file: Path, fields: dict[str, Any], run_id: str) -> None:
    text = _HEADER.format(run_id=run_id) + yaml.dump(
        fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110
    )
    Workspace(file.parent).write(file.name, text.encode())
