"""Which bot, for whom, and through which server: from the environment, or else from `telegram.toml`.

None of the three comes from `.env`, and their names are such that `settings.load` does not copy them from there.
That file may belong to somebody else's project. The allowlist grants rights, a server can claim that a message is from
anyone, and the token there is likely that of the project's own bot, whose messages we would take away.
"""

import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.errors import BadInput
from pipeline.inputs import read_text
from pipeline.settings import config_path

VARIABLES = {"token": "TELEGRAM_BOT_TOKEN", "users": "TELEGRAM_ALLOWED_USERS", "server": "TELEGRAM_BOT_SERVER"}
SERVER = "https://api.telegram.org"


class NotConfigured(BadInput):
    """A setting is absent, rather than wrong."""


@dataclass(frozen=True)
class Config:
    token: str = field(repr=False)
    users: frozenset[int]
    server: str = SERVER


def path() -> Path:
    return config_path().with_name("telegram.toml")


def load() -> Config:
    """No message quotes a value, since any of them may be a misplaced token."""
    given = _stored() | {key: text for key, name in VARIABLES.items() if (text := os.environ.get(name))}
    for key, what in (("token", "the token that @BotFather gave you"), ("users", "the ids of those who may use it")):
        if not given.get(key):
            raise NotConfigured(f"The bot needs {what}. Set {_places(key)}. For safety, .env is not read for this.")
    token, server = str(given["token"]).strip(), str(given.get("server", SERVER)).strip()
    listed = given["users"] if isinstance(given["users"], list) else str(given["users"]).replace(",", " ").split()
    if not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
        raise BadInput(f"{_places('token')}: a token is a number, a colon and letters, as @BotFather gave it.")
    if not listed or not all(re.fullmatch(r"[1-9][0-9]{0,18}", str(user)) for user in listed):
        raise BadInput(f"{_places('users')}: give users' numeric ids, such as 12345678, and no names or groups.")
    if not re.fullmatch(r"https?://[^\s{}]+", server):
        raise BadInput(f"{_places('server')}: give an address such as {SERVER}.")
    return Config(token, frozenset(map(int, listed)), server)


def _places(key: str) -> str:
    return f"{VARIABLES[key]}, or `{key}` in {path()}"


def _stored() -> dict[str, Any]:
    try:
        stored = tomllib.loads(read_text(path())) if path().is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path()} is not valid TOML: {error}.") from None
    if stored.keys() - VARIABLES.keys():
        raise BadInput(f"{path()} can hold only these settings: {', '.join(VARIABLES)}.")
    return stored
