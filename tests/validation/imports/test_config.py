import ssl
import subprocess

import pytest

from tests.support.index import MockIndex
from validation.imports import IndexUnavailable, Resolver
from validation.imports.config import IndexConfig
from validation.imports.index import Index
from validation.imports.solver import solve
from validation.imports.target import Target

pytestmark = pytest.mark.usefixtures("unconfigured")


async def versions(*lines):
    pins = await solve(Index.configured(), Target("3.12.0", "x86_64", "glibc", "2.41"), lines, prefer={})
    return {name: pin.version for name, pin in pins.items()}


def test_the_environment_beats_files_and_uv_beats_pip(monkeypatch, tmp_path):
    (tmp_path / "pip.conf").write_bytes(
        b"\xef\xbb\xbf[global]\r\nindex_url = http://127.0.0.1/a%20b/\r\ncert = /ca.pem"
    )
    (tmp_path / "uv.toml").write_text('[[index]]\nname = "ours"\nurl = "http://127.0.0.1/b"\ndefault = true')
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert IndexConfig.discover() == IndexConfig(("http://127.0.0.1/a%20b",), "/ca.pem")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_INDEX_OURS_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OURS_PASSWORD", "p@ss")
    assert IndexConfig.discover().urls == ("http://me:p%40ss@127.0.0.1/b",)
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1/c")
    assert IndexConfig.discover().urls == ("http://127.0.0.1/c",)


def test_damaged_settings_are_named(monkeypatch, tmp_path):
    (tmp_path / "pip.conf").write_text("index-url = nowhere")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    with pytest.raises(IndexUnavailable, match=r"pip\.conf"):
        Resolver()


async def test_a_private_html_index_with_a_password_comes_before_the_public_one(index, monkeypatch):
    index.add("inhouse", {"other.py": "x = 1"}, version="9.0")
    with MockIndex(html=True, login="me:secret") as private:
        private.add("inhouse")
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.url.replace("//", "//me:secret@"))
        found = await Resolver(allow=["inhouse"]).resolve({"a.py": b"import inhouse"}, "3.12")
        assert await versions(*found.runtime, *found.test) == {"inhouse": "1.0", "pytest": "1.0"}


@pytest.mark.parametrize("status", [401, 403, 503])
async def test_an_index_that_refuses_is_an_outage_and_its_password_is_not_shown(index, monkeypatch, status):
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//me:secret@"))
    index.failures["pytest"] = status
    for attempt in (Resolver().ping(), versions("pytest")):
        with pytest.raises(IndexUnavailable, match=str(status)) as raised:
            await attempt
        assert index.url in str(raised.value)
        assert "secret" not in str(raised.value)


async def test_the_certificate_set_for_pip_is_trusted(monkeypatch, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=index -addext subjectAltName=IP:127.0.0.1"
    options = ["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", key, "-out", cert]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)  # noqa: ASYNC221
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    with MockIndex(tls=tls) as index:
        index.add("pytest")
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        with pytest.raises(IndexUnavailable, match="certificate"):
            await Resolver().ping()
        monkeypatch.setenv("PIP_CERT", str(cert))
        assert await Resolver().ping() == index.url
        assert await versions("pytest") == {"pytest": "1.0"}
