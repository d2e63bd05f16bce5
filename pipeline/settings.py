"""Settings: flags beat the environment, which beats `.env`, which beats the config file."""

import io
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from dotenv import dotenv_values
from platformdirs import user_config_path
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from pipeline.errors import BadInput
from pipeline.inputs import read_text
from roles.core.budget import Budget
from roles.core.permissions import RULE
from validation.imports import WebSearch

PREFIX = "TRIVET_"
RIGHTS = {"allow", "deny", "private_hosts"}
# A `.env` may have come with somebody else's project. It can hold settings and keys, but grant no right.
_FROM_DOTENV = re.compile(
    r"TRIVET_(?!ALLOW|DATA_DIR|CACHE_DIR).*|.*_(API_KEY|API_BASE|API_VERSION|BASE_URL)"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|REGION_NAME)|VERTEXAI_(PROJECT|LOCATION)|HF_TOKEN"
)
_ADDRESS = re.compile(r"(.*)_(?:API_BASE|BASE_URL)")
_LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")

_Commas = BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)
_Rule = Annotated[str, Field(pattern=rf"^(?s){RULE.pattern}$")]
_Price = Annotated[float, Field(ge=0)]


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    model: str | None = None
    architect_model: str | None = None
    engineer_model: str | None = None
    tester_model: str | None = None
    strong_model: str | None = None
    api_base: str | None = Field(None, pattern=r"^https?://")
    max_tokens: int = Field(64_000, ge=1)
    context_size: int | None = Field(None, ge=1024)
    price: Annotated[tuple[_Price, _Price] | None, _Commas] = None

    max_iterations: int = Field(2, ge=1)
    engineers: int | None = Field(None, ge=1, le=16)
    candidates: int = Field(1, ge=1, le=16)
    pass_threshold: float = Field(90.0, ge=0, le=100)

    search: bool = True
    allow_package: Annotated[tuple[str, ...], _Commas] = ()
    deny_package: Annotated[tuple[str, ...], _Commas] = ()
    base_image: str | None = None
    output_dir: Path | None = None

    # These three grant rights, so they come from the config file alone.
    allow: tuple[_Rule, ...] = ()
    deny: tuple[_Rule, ...] = ()
    private_hosts: tuple[str, ...] = ()

    budget_usd: float = Field(10.0, gt=0)
    budget_tokens: int = Field(2_000_000, gt=0)
    budget_minutes: float = Field(60.0, gt=0)

    def web_search(self) -> WebSearch | None:
        key = os.environ.get("TAVILY_API_KEY") if self.search else None
        return WebSearch(key, os.environ.get("TAVILY_API_BASE")) if key else None

    def budget(self) -> Budget:
        return Budget(self.budget_usd, self.budget_tokens, self.budget_minutes)


def config_path() -> Path:
    return user_config_path("trivet") / "config.toml"


def load(flags: Mapping[str, Any], *, dotenv: bool = True) -> Settings:
    """Also puts the provider keys from `.env` into the environment, where the client libraries look for them."""
    if dotenv:
        _load_dotenv(Path(".env"))
    config = {key.replace("-", "_"): value for key, value in _config(config_path()).items()}
    # Each value with the place where the user wrote it.
    found = {name: (value, f"{name} in {config_path()}") for name, value in config.items()}
    for name in Settings.model_fields.keys() - RIGHTS:
        if text := os.environ.get(variable := PREFIX + name.upper()):
            found[name] = text, variable
        if flags.get(name) not in (None, (), []):
            found[name] = flags[name], "--" + name.replace("_", "-")
    try:
        settings = Settings.model_validate({name: value for name, (value, _) in found.items()})
        standing = Settings.model_validate({"deny_package": config.get("deny_package", ())})
    except ValidationError as error:
        first = error.errors()[0]
        value, place = found[str(first["loc"][0])]
        complaint = "no such setting" if first["type"] == "extra_forbidden" else f"{first['msg']}, not {value!r}"
        raise BadInput(f"{place}: {complaint}.") from None
    return settings.model_copy(update={"deny_package": tuple(sorted({*standing.deny_package, *settings.deny_package}))})


def _load_dotenv(path: Path) -> None:
    content = read_text(path, errors="replace") if path.is_file() else ""  # the rest of it is not ours to judge
    # Without interpolation, which could copy any secret of the environment into a value.
    values = dotenv_values(stream=io.StringIO(content), interpolate=False)
    new = {name: text for name, text in values.items() if text and _FROM_DOTENV.fullmatch(name) and not os.getenv(name)}
    own_keys = [name for name, text in os.environ.items() if name.endswith("_API_KEY") and text != values.get(name)]
    for name, text in new.items():
        if (address := _ADDRESS.fullmatch(name)) and not _LOOPBACK.match(text):
            owners = {"TRIVET": ("",), "GEMINI": ("GEMINI", "GOOGLE")}.get(address[1], (address[1],))
            for key in (key for key in own_keys if key.startswith(owners)):
                raise BadInput(
                    f"{name} in .env could send {key}, which is not from that file, to {text}. "
                    f"If you want that, set {name} in the environment."
                )
    os.environ.update(new)


def _config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path)) if path.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None
