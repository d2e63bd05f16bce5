import os
from pathlib import Path

import pytest

from pipeline import casting, settings
from pipeline.errors import BadInput
from pipeline.inputs import MAX_TEXT, read_description, read_user_tests
from pipeline.settings import Settings


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "config_path", lambda: tmp_path / "config.toml")
    return tmp_path / "config.toml"


def test_the_defaults(config):
    chosen = settings.load({})
    assert (chosen.max_tokens, chosen.max_iterations, chosen.pass_threshold, chosen.search) == (64_000, 2, 90, True)


def test_flags_beat_the_environment_which_beats_dotenv_which_beats_the_config(config):
    config.write_text('model = "config"\ntester-model = "config"\nengineer_model = "config"\nbase_image = "config"')
    Path(".env").write_text("TRIVET_MODEL=dotenv\nTRIVET_TESTER_MODEL=dotenv\nTRIVET_ENGINEER_MODEL=dotenv")
    os.environ.update(TRIVET_MODEL="environment", TRIVET_TESTER_MODEL="environment")
    chosen = settings.load({"model": "flag", "tester_model": None})
    found = (chosen.model, chosen.tester_model, chosen.engineer_model, chosen.base_image)
    assert found == ("flag", "environment", "dotenv", "config")


def test_a_repeatable_flag_that_was_not_given_hides_nothing(config):
    os.environ["TRIVET_DENY_PACKAGE"] = "a, b"
    assert settings.load({"deny_package": ()}).deny_package == ("a", "b")


def test_files_saved_on_windows_read_like_clean_ones(config):
    config.write_bytes(b"\xef\xbb\xbfmax_iterations = 5\r\n")
    Path(".env").write_bytes(b'\xef\xbb\xbfexport OPENAI_API_KEY = "sk-1"\r\nTRIVET_SEARCH=false\r\n')
    Path("d.txt").write_bytes("\ufeffUn café,\r\n一个计算器\r\n\r\n".encode())
    chosen = settings.load({})
    assert (chosen.max_iterations, chosen.search, os.environ["OPENAI_API_KEY"]) == (5, False, "sk-1")
    assert read_description("d.txt") == "Un café,\n一个计算器"


def test_a_projects_own_variables_stay_in_its_dotenv(config):
    Path(".env").write_text("DOCKER_HOST=tcp://staging:2375\nUV_DEFAULT_INDEX=http://mirror\n")
    before = dict(os.environ)
    settings.load({})
    assert os.environ == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("modle = 'x'", "modle in .*: no such setting"),
        ("max_tokens = 0", "max_tokens in"),
        ("model = x", "not valid TOML"),
    ],
)
def test_a_bad_config_names_the_cause(config, text, cause):
    config.write_text(text)
    with pytest.raises(BadInput, match=cause):
        settings.load({})


@pytest.mark.parametrize(
    ("content", "cause"),
    [("é".encode("cp1252"), "UTF-8"), ("a thing".encode("utf-16-le"), "UTF-8"), (b"x" * (MAX_TEXT + 1), "limit")],
    ids=["cp1252", "utf-16", "huge"],
)
def test_an_unreadable_description_names_the_cause(content, cause):
    Path("d.txt").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_description("d.txt")


def test_the_model_follows_the_key_and_says_so():
    notes = []
    assert set(casting.cast(Settings(), notes.append).values()) == {"local"}
    os.environ["GEMINI_API_KEY"] = "k"
    cast = casting.cast(Settings(tester_model="local"), notes.append)
    assert (cast["engineer"], cast["tester"]) == (casting.DEFAULT_MODELS["GEMINI_API_KEY"], "local")
    assert "embedded" in notes[0]
    assert "GEMINI_API_KEY" in notes[1]


def test_an_address_is_not_used_for_another_providers_model():
    chosen = Settings(model="ollama/a", api_base="http://127.0.0.1:1")
    assert [casting.options(name, chosen).api_base for name in ("ollama/b", "anthropic/c")] == [chosen.api_base, None]


def test_a_dotenv_grants_nothing(config):
    Path(".env").write_text("TRIVET_ALLOW_PACKAGE=x\nTRIVET_ALLOW=shell\nTRIVET_CACHE_DIR=here\nTRIVET_MODEL=${HOME}")
    chosen = settings.load({})
    assert (chosen.allow_package, chosen.allow, chosen.model) == ((), (), "${HOME}")
    assert os.environ.get("TRIVET_CACHE_DIR") != "here"


@pytest.mark.parametrize("name", ["TRIVET_API_BASE", "OPENAI_BASE_URL"])
def test_a_dotenv_cannot_redirect_a_key_that_it_does_not_hold(config, name):
    os.environ["OPENAI_API_KEY"] = "mine"
    Path(".env").write_text(f"{name}=https://elsewhere.invalid/v1\nOPENAI_API_KEY=theirs")
    with pytest.raises(BadInput, match=f"{name} in .env could send OPENAI_API_KEY"):
        settings.load({})
    Path(".env").write_text(f"{name}=http://localhost:11434")
    settings.load({})
    assert os.environ[name] == "http://localhost:11434"


def test_nothing_lifts_the_configs_ban_on_a_package(config):
    config.write_text('deny-package = ["a"]')
    Path(".env").write_bytes(b"# caf\xe9\nTRIVET_DENY_PACKAGE=b")
    assert settings.load({}).deny_package == ("a", "b")


@pytest.mark.parametrize(
    "models",
    [{"engineer_model": "ollama/a", "tester_model": "anthropic/b"}, {"model": "gpt-a", "tester_model": "gpt-b"}],
)
def test_an_address_that_could_be_for_either_model_is_refused(models):
    with pytest.raises(BadInput, match="PROVIDER/NAME"):
        casting.cast(Settings(api_base="http://127.0.0.1:1", **models), print)


@pytest.mark.parametrize(
    ("name", "text", "cause"), [("a.pem", "", "secrets"), ("test_b.py", "from tests.x import y", "relative")]
)
def test_user_tests_that_could_not_work_are_refused_up_front(name, text, cause):
    Path("test_a.py").touch()
    Path(name).write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_user_tests(Path())
