"""The bodies of requests and responses."""

import json
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse

from pipeline.errors import BadInput
from pipeline.inputs import MAX_TEXT

T = TypeVar("T", bound=BaseModel)


def _typed(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    if len(text.encode()) > MAX_TEXT:
        raise ValueError(f"it is past the limit of {MAX_TEXT // 1024} KiB")
    return text.strip()


Typed = Annotated[str, AfterValidator(_typed)]


class Json(JSONResponse):
    def render(self, content: object) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()  # as ASCII: a model can send lone surrogates


async def body(request: Request, shape: type[T]) -> T:
    try:
        return shape.model_validate_json(await request.body())
    except ValidationError as error:
        raise complaint(error) from None


def complaint(error: ValidationError) -> BadInput:
    first = error.errors()[0]
    field = " ".join(map(str, first["loc"])).replace("_", " ").capitalize() or "The request"
    return BadInput(f"{field}: {first['msg'].removeprefix('Value error, ')}.")
