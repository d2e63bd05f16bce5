"""Which model plays which role."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from pipeline.errors import BadInput
from pipeline.settings import Settings
from roles.core.model import Model
from roles.models import embedded
from roles.models.pace import Pace, Pacer
from roles.models.plain_text import PlainText
from roles.models.provider import ModelOptions, Provider

DEFAULT_MODELS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai/gpt-6.2-sol",
    "GEMINI_API_KEY": "gemini/gemini-3.8-flash",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-v4-pro",
}


class Troupe:
    """What runs that go on side by side have in common: each remote model's pace, each embedded model's weights."""

    def __init__(self, pace_of: Callable[[str], Pace] = lambda name: Pacer()) -> None:
        self._pace_of = pace_of
        self._embedded: dict[str, Model] = {}
        self._loading = asyncio.Lock()

    @contextmanager
    def engaged(self) -> Iterator[None]:
        """For every run that is started inside the block."""
        token = _engaged.set(self)
        try:
            yield
        finally:
            _engaged.reset(token)

    async def open(self, name: str, settings: Settings, notify: Callable[[str], None]) -> Model:
        if not embedded.is_embedded(name):
            provider = await Provider.open(name, options(name, settings), notify, self._pace_of(name))
            return PlainText(provider, has_tools=provider.has_tools, notify=notify)
        async with self._loading:
            if name not in self._embedded:
                self._embedded[name] = await embedded.Embedded.open(name, settings.max_tokens, notify)
        return PlainText(self._embedded[name], has_tools=False, notify=notify)


_engaged: ContextVar[Troupe] = ContextVar("troupe")


def models_with_keys() -> dict[str, str]:
    return {key: model for key, model in DEFAULT_MODELS.items() if os.environ.get(key)}


def chosen(settings: Settings) -> dict[str, str | None]:
    own = {"architect": settings.architect_model, "engineer": settings.engineer_model, "tester": settings.tester_model}
    strong = {"strong": settings.strong_model} if settings.strong_model else {}
    return {role: name or settings.model for role, name in own.items()} | strong


def cast(settings: Settings, notify: Callable[[str], None]) -> dict[str, str]:
    """The name of each role's model."""
    names = chosen(settings)
    remote = {name for name in names.values() if name and not embedded.is_embedded(name)}
    is_mixed = len({name.partition("/")[0] for name in remote}) > 1
    if settings.api_base and is_mixed and not (settings.model and all("/" in name for name in remote)):
        raise BadInput("With --api-base, write each model as PROVIDER/NAME, and give --model the one served there.")
    default = "" if all(names.values()) else _default(settings, notify)
    return {role: name or default for role, name in names.items()}


async def open_models(names: Mapping[str, str], settings: Settings, notify: Callable[[str], None]) -> dict[str, Model]:
    troupe = _engaged.get(Troupe())
    opened = {name: await troupe.open(name, settings, notify) for name in dict.fromkeys(names.values())}
    return {role: opened[name] for role, name in names.items()}


def options(name: str, settings: Settings) -> ModelOptions:
    # One provider's key must not be sent to an address that was given for another.
    same_provider = not settings.model or name.partition("/")[0] == settings.model.partition("/")[0]
    api_base = settings.api_base if same_provider else None
    return ModelOptions(settings.max_tokens, api_base, settings.context_size, settings.price)


def _default(settings: Settings, notify: Callable[[str], None]) -> str:
    if settings.api_base:
        raise BadInput("--api-base needs --model as well, such as openai/NAME for an OpenAI-compatible server.")
    for key, model in models_with_keys().items():
        notify(f"Using {model}, since {key} is set.")
        return model
    keys = ", ".join(DEFAULT_MODELS)
    notify(f"No API key is set, so the embedded model is used. It is small: for real work, set one of {keys}.")
    return embedded.NAME
