"""Any model that litellm can reach."""

import gc
import json
import os
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from roles.core.model import Json, Overflow, ProviderError, Reply, Request, Usage
from roles.models.pace import Pace, Pacer
from roles.models.plain_text import ToolsUnsupported
from sandbox.threads import in_thread

TRIES = 5
FIRST_PAUSE_S = 1.0
LONGEST_PAUSE_S = 60.0
SILENCE_S = 300  # models that reason can take minutes over their first token
SAFE_MAX_TOKENS = 4096
UNLISTED_WINDOW = 128_000
OLLAMA_CONTEXT = 32_768  # left to itself, Ollama cuts prompts at 4,096 tokens without a word

_NO_QUOTA = re.compile(r"insufficient[_ ](quota|balance|credits)|exceeded your current quota|credit balance", re.I)
_NO_TOOLS = re.compile(r"support\w* (tool|function)|(tool|function).{0,60}(not (supported|enabled)|requires --)", re.I)
_TOO_MANY_TOKENS = re.compile(r"max_(completion_|output_|new_)?tokens")


@dataclass(frozen=True)
class ModelOptions:
    max_tokens: int = 64_000
    api_base: str | None = None
    context_size: int | None = None
    price: tuple[float, float] | None = None  # dollars per million tokens in and out


@cache
def _import_litellm() -> Any:
    # Without these, litellm fetches price lists on import and loads whichever .env it finds first.
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    os.environ.setdefault("LITELLM_LOG", "CRITICAL")
    # Half of the time to load it, and to exit afterwards, would go into searching its objects for garbage.
    gc.disable()
    try:
        import litellm
    finally:
        gc.freeze()
        gc.enable()

    litellm.suppress_debug_info = True
    return litellm


class Provider:
    @classmethod
    async def open(
        cls, name: str, options: ModelOptions, notify: Callable[[str], None], pace: Pace | None = None
    ) -> "Provider":
        """Checks the model's name and key, at no cost. Those who share a rate limit are given one `pace`."""
        return cls(await in_thread(_import_litellm), name, options, notify, pace or Pacer())

    def __init__(
        self, litellm: Any, name: str, options: ModelOptions, notify: Callable[[str], None], pace: Pace
    ) -> None:
        self._litellm, self._notify, self._pace = litellm, notify, pace
        self._name = re.sub("^ollama/", "ollama_chat/", name)  # litellm's `ollama/` fakes tools in the prompt
        try:
            model, provider, *_ = litellm.get_llm_provider(self._name)
        except litellm.BadRequestError:
            raise ProviderError(f"Unknown model {name!r}. Put its provider first, as in openai/{name}.") from None
        model = model.removeprefix("responses/")
        facts: Json = litellm.model_cost.get(f"{provider}/{model}") or litellm.model_cost.get(model) or {}
        if (retired := facts.get("deprecation_date")) and retired <= date.today().isoformat():
            notify(f"{name} was due to be retired on {retired}.")

        self.has_tools = facts.get("supports_function_calling") is not False
        self._max_tokens: int = min(options.max_tokens, facts.get("max_output_tokens") or options.max_tokens)
        self._price = (0.0, 0.0) if provider == "ollama_chat" else options.price
        self._listed = bool(facts)
        self._context = options.context_size
        self._fixed: Json = {"model": self._name, "api_base": options.api_base}
        if provider == "ollama_chat":
            self._fixed["num_ctx"] = self._context = self._context or OLLAMA_CONTEXT
        elif missing := [key for key in litellm.validate_environment(self._name)["missing_keys"] if "API_KEY" in key]:
            if not options.api_base:
                raise ProviderError(f"{name} needs a key. Set {' or '.join(missing)} in the environment or in .env.")
            self._fixed["api_key"] = "none"  # local servers take any key, but the client insists on one
        self.window: int = self._context or facts.get("max_input_tokens") or UNLISTED_WINDOW
        if "claude" in model and provider != "openai":
            marks = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
            self._fixed["cache_control_injection_points"] = marks

    async def complete(self, request: Request) -> Reply:
        import openai

        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_passing),
            stop=stop_after_attempt(TRIES),
            wait=_pause,
            before_sleep=self._back_off,
            reraise=True,
        )
        try:
            reply: Reply = await retrying(self._stream, request)
        except openai.APIError as error:
            refused = _status(error) in (400, 404, 422)
            if refused and request.tools and _NO_TOOLS.search(str(error)) and "schema" not in str(error).lower():
                raise ToolsUnsupported from error
            if refused and self._max_tokens > SAFE_MAX_TOKENS and _TOO_MANY_TOKENS.search(str(error)):
                self._max_tokens = max(SAFE_MAX_TOKENS, self._max_tokens // 2)  # a limit that no list knows
                return await self.complete(request)
            if isinstance(error, self._litellm.ContextWindowExceededError):
                raise Overflow(f"the conversation no longer fits the context of {self._name}") from error
            raise ProviderError(f"{self._name}: {_gist(error)} {_advice(error)}") from error
        return reply

    async def _stream(self, request: Request) -> Reply:
        tools = [{"type": "function", "function": tool.model_dump()} for tool in request.tools]
        prompt = json.dumps([request.messages, tools], ensure_ascii=False)
        estimate = len(prompt) // 4
        room = self._context - estimate if self._context else self._max_tokens
        if room <= 0:
            raise Overflow(f"the conversation no longer fits {self._context:,} tokens; raise --context-size")
        shape = request.schema and {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}}
        await self._pace.admit(estimate)
        stream = await self._litellm.acompletion(
            **self._fixed,
            # A copy, since litellm edits what it is given, and without lone surrogates, which it cannot send.
            messages=json.loads(prompt.encode(errors="replace"))[0],
            tools=tools or None,
            response_format=shape,
            max_tokens=min(self._max_tokens, room),
            stream=True,
            stream_options={"include_usage": True},
            timeout=SILENCE_S,
            max_retries=0,
            drop_params=True,
        )
        chunks = []
        async for chunk in stream:
            chunks.append(chunk)
            for delta in (choice.delta for choice in chunk.choices):
                arguments = (call.function.arguments or "" for call in delta.tool_calls or ())
                request.on_text(delta.content or "", "".join(arguments))
        response = self._litellm.stream_chunk_builder(chunks, messages=list(request.messages))
        usage = self._usage(response)
        await self._pace.settle(usage.tokens - estimate)
        if self._context and usage.input < estimate / 2:
            self._notify(f"{self._name} read {usage.input:,} of about {estimate:,} tokens: it may be cutting prompts.")
        cut_off = any(choice.finish_reason == "length" for chunk in chunks for choice in chunk.choices)
        message = response.choices[0].message.model_dump(exclude_none=True)
        ids: set[str] = set()
        for call in message.get("tool_calls") or ():
            if not call.get("id") or call["id"] in ids:  # some local servers give every call the same id
                call["id"] = f"call_{secrets.token_hex(8)}"
            ids.add(call["id"])
        return Reply(message=message, cut_off=cut_off, usage=usage)

    def _usage(self, response: Any) -> Usage:
        sent, received = response.usage.prompt_tokens, response.usage.completion_tokens
        cost = None
        if self._price:
            cost = (sent * self._price[0] + received * self._price[1]) / 1e6
        elif self._listed:
            with suppress(self._litellm.exceptions.ModelNotMappedError):  # listed, but under another provider
                cost = self._litellm.completion_cost(response, model=self._name.replace("/responses/", "/"))
        return Usage(input=sent, output=received, cost=cost)

    async def _back_off(self, state: RetryCallState) -> None:
        again = f"Trying again in {state.upcoming_sleep:g} s ({state.attempt_number} of {TRIES - 1})."
        self._notify(f"{self._name}: {_gist(_error(state))} {again}")
        if _status(_error(state)) == 429:
            await self._pace.hold(state.upcoming_sleep)


def without_keys(text: str) -> str:
    for name, value in os.environ.items():
        if name.endswith("_KEY") and len(value) >= 8:
            text = text.replace(value, f"<{name}>")
    return text


def _error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _status(error: BaseException | None) -> int:
    return int(getattr(error, "status_code", None) or 0)


def _is_passing(error: BaseException) -> bool:
    return (_status(error) in (408, 409, 429) or _status(error) >= 500) and not _NO_QUOTA.search(str(error))


def _pause(state: RetryCallState) -> float:
    asked = str((getattr(_error(state), "litellm_response_headers", None) or {}).get("retry-after", ""))
    return min(float(asked) if asked.isdigit() else FIRST_PAUSE_S * 2 ** (state.attempt_number - 1), LONGEST_PAUSE_S)


def _gist(error: BaseException | None) -> str:
    """The provider's own words, without litellm's prefixes or any key that they echo."""
    text = re.sub(r"litellm\.\w+: |\b\w+(Error|Exception)(: | - )", "", " ".join(str(error).split()))
    return without_keys(text)[:400].rstrip(".") + "."


def _advice(error: BaseException) -> str:
    if _NO_QUOTA.search(str(error)) or _status(error) == 402:
        return "Add credit to the account, or choose another --model."
    if _status(error) in (401, 403):
        return "Check the provider's API key."
    if _is_passing(error):
        return "Check the network and --api-base, or try again later."
    return "Check --model and --api-base."
