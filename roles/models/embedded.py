"""A small model that runs in this process, on mistral.rs."""

import asyncio
import hashlib
import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from roles.core.model import Json, ProviderError, Reply, Request, Stalled, Usage, message
from sandbox.cache import cache_folder
from sandbox.threads import in_thread

NAME = "local"
DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QUANTIZATION = "Q4K"  # the one kind with a fast kernel on processors that lack AVX-512
MAX_TOKENS = 1500  # a small model that writes more is going round in circles, for minutes
TEMPERATURE = 0.2
_BOUNDS = {"string": ("minLength", "maxLength", 200), "array": ("minItems", "maxItems", 5)}

_QUANTIZE = """
import sys, mistralrs
source, target, kind = sys.argv[1:]
mistralrs.Runner(mistralrs.Which.Plain(source, write_uqff=target), in_situ_quant=kind)
"""


def is_embedded(name: str) -> bool:
    return name.partition("/")[0] == NAME or Path(name, "config.json").expanduser().is_file()


def engine_version() -> str:
    try:
        return version("mistralrs")
    except PackageNotFoundError:
        raise ProviderError(
            "The embedded model needs an extra: pip install 'trivet[local]' (in a checkout: pip install '.[local]'). "
            "Or set a provider's API key."
        ) from None


class Embedded:
    @classmethod
    async def open(cls, name: str, max_tokens: int, notify: Callable[[str], None]) -> "Embedded":
        """`local`, `local/HUB_ID`, `local/FOLDER` or a folder. The weights are fetched and quantized once."""
        os.environ.setdefault("RUST_LOG", "off")
        source = name.removeprefix(f"{NAME}/") if name != NAME else DEFAULT
        folder = Path(source).expanduser()
        stamps = sorted((str(each.resolve()), each.stat().st_mtime) for each in folder.glob("*.safetensors"))
        key = hashlib.sha256(repr((source, stamps, QUANTIZATION, engine_version())).encode()).hexdigest()[:16]
        quantized = cache_folder() / "models-v1" / key
        if not quantized.is_dir():
            if not folder.is_dir():
                notify(f"Downloading {source}.")
                folder = await in_thread(_download, source)
            notify("Quantizing the model. This takes about a minute, once.")
            await _quantize(folder, quantized)
        return await in_thread(cls, quantized, max_tokens)

    def __init__(self, folder: Path, max_tokens: int) -> None:
        import mistralrs

        self._mistralrs: Any = mistralrs
        shards = [str(path) for path in sorted(folder.glob("*.uqff"))]
        self._runner = self._mistralrs.Runner(self._mistralrs.Which.Plain(str(folder), from_uqff=shards))
        self._max_tokens = min(max_tokens, MAX_TOKENS)
        self.window: int = json.loads((folder / "config.json").read_bytes()).get("max_position_embeddings", 4096)

    async def complete(self, request: Request) -> Reply:
        loop, abandoned = asyncio.get_running_loop(), threading.Event()

        def generate() -> Reply:
            pieces = []
            for chunk in self._runner.send_chat_completion_request(self._request(request)):
                if abandoned.is_set():
                    break
                pieces.append(chunk.choices[0].delta.content or "")
                loop.call_soon_threadsafe(request.on_text, pieces[-1], "")
                if request.is_enough("".join(pieces)):
                    break
            # Only the last chunk has a count.
            sent = chunk.usage.prompt_tokens if chunk.usage else len(json.dumps(request.messages)) // 4
            usage = Usage(input=sent, output=len(pieces))
            cut_off = chunk.choices[0].finish_reason == "length"
            return Reply(message=message("assistant", "".join(pieces)), cut_off=cut_off, usage=usage)

        try:
            return await in_thread(generate)
        except ValueError as error:  # above all, a conversation longer than the model's context
            raise Stalled(f"the embedded model gave up: {error}") from error
        finally:
            abandoned.set()

    def _request(self, request: Request) -> Any:
        return self._mistralrs.ChatCompletionRequest(
            model="default",
            messages=list(request.messages),
            max_tokens=self._max_tokens,
            temperature=TEMPERATURE,
            grammar=request.schema and json.dumps(bounded(request.schema)),
            grammar_type=request.schema and "json_schema",
            stream=True,
        )


def bounded(schema: Json) -> Json:
    """With a cap on every text and list. Left open, a small model fills one until its reply is cut off."""
    if "items" in schema:
        schema = schema | {"items": bounded(schema["items"])}
    if "properties" in schema:
        schema = schema | {"properties": {name: bounded(field) for name, field in schema["properties"].items()}}
    if schema.get("type") not in _BOUNDS:
        return schema
    least, most, cap = _BOUNDS[schema["type"]]
    return schema | {most: max(min(schema.get(most, cap), cap), schema.get(least, 0))}


def _download(hub_id: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(hub_id, allow_patterns=["*.json", "*.jinja", "*.safetensors", "*.model"]))
    except Exception as error:  # the hub's errors have no common base
        reason = str(error).strip().partition("\n")[0]
        raise ProviderError(f"Cannot download {hub_id}: {reason} Check the name and the network.") from error


async def _quantize(source: Path, target: Path) -> None:
    """In a process of its own, since mistral.rs holds the interpreter's lock throughout and would block Ctrl-C."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        arguments = ("-P", "-c", _QUANTIZE, source, draft / "model.uqff", QUANTIZATION)
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=pipe, stderr=pipe)
        try:
            _, errors = await process.communicate()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if process.returncode:
            reason = errors.decode(errors="replace").strip().rpartition("\n")[2] or "it may need more memory"
            raise ProviderError(f"Cannot load the model in {source}: {reason}")
        if not target.exists():  # another run may have been quicker
            draft.rename(target)
