import os
from pathlib import Path

import pytest

from pipeline import settings
from pipeline.channels.telegram import config, outbox
from pipeline.errors import BadInput
from tests.support.telegram import SECRET, TOKEN


@pytest.fixture(autouse=True)
def unset(clean_slate):
    for name in config.VARIABLES.values():
        os.environ.pop(name, None)


def store(text):
    config.path().parent.mkdir(parents=True, exist_ok=True)
    config.path().write_bytes(text.encode())


def test_the_environment_beats_the_file():
    store(f'\ufefftoken = "{TOKEN}"\r\nusers = [11, "22"]\r\n')
    assert config.load() == config.Config(TOKEN, frozenset({11, 22}))
    os.environ["TELEGRAM_ALLOWED_USERS"] = "33,44"
    assert config.load().users == {33, 44}
    assert SECRET not in repr(config.load())


def test_a_projects_dotenv_can_set_none_of_it():
    store(f'token = "{TOKEN}"\nusers = [11]')
    Path(".env").write_text("\n".join(f"{name}=99" for name in config.VARIABLES.values()))
    settings.load({})
    assert config.load() == config.Config(TOKEN, frozenset({11}))


@pytest.mark.parametrize("text", ["", f'token = "{TOKEN}"', f'token = "{TOKEN}"\nusers = []', "users = [11]"])
def test_it_takes_both_a_token_and_an_allowlist(text):
    store(text)
    assert not outbox.is_configured()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f'token = "{TOKEN}"\nusers = ["@name"]', "numeric ids"),
        (f'token = "{TOKEN}"\nusers = [-100123]', "no names or groups"),
        (f'token = "{TOKEN}"\nusers = ","', "numeric ids"),
        (f'token = "{TOKEN}"\nusers = "{TOKEN}"', "numeric ids"),
        (f'token = "bot{TOKEN}"\nusers = [11]', "a colon"),
        (f'token = "{TOKEN}"\nusers = [11]\nserver = "localhost"', "an address"),
        (f'tokn = "{TOKEN}"', "only these settings"),
        (f"token = {TOKEN}", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named_without_the_token(text, complaint):
    store(text)
    assert outbox.is_configured()
    with pytest.raises(BadInput, match=complaint) as caught:
        config.load()
    assert SECRET not in str(caught.value)
