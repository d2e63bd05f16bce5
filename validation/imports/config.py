"""The user's package index and certificates, as set for uv or pip."""

import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from platformdirs import site_config_dir, user_config_path

from validation.imports.problems import IndexUnavailable

PYPI = "https://pypi.org/simple"


def redact(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


@dataclass(frozen=True)
class IndexConfig:
    urls: tuple[str, ...] = field(default=(PYPI,), repr=False)
    """A project comes from the first of these that has it, so that a public name cannot displace a private one."""
    cert: str | None = None
    client_cert: str | None = None
    trusted_hosts: tuple[str, ...] = ()
    timeout: float = 15

    @property
    def name(self) -> str:
        return redact(", ".join(self.urls))

    @classmethod
    def discover(cls) -> "IndexConfig":
        """The environment beats files, and uv's setting beats pip's. A project's own files have no say."""
        layers = [_uv_environment(), _pip_environment(), *_uv_files(), *_pip_files()]

        def setting(name: str) -> str:
            return next((layer[name] for layer in layers if layer.get(name)), "")

        urls = [*setting("extra-index-url").split(), setting("index-url").strip() or PYPI]
        bundles = [setting("cert"), os.environ.get("REQUESTS_CA_BUNDLE"), os.environ.get("SSL_CERT_FILE")]
        try:
            timeout = float(setting("timeout") or setting("default-timeout") or cls.timeout)
        except ValueError as error:
            raise IndexUnavailable(f"The timeout set for pip or uv is not a number of seconds: {error}") from error
        return cls(
            urls=tuple(dict.fromkeys(map(_address, urls))),
            cert=next((str(Path(bundle).expanduser()) for bundle in bundles if bundle), None),
            client_cert=setting("client-cert") or None,
            trusted_hosts=tuple(setting("trusted-host").split()),
            timeout=timeout,
        )

    def uv_environment(self) -> dict[str, str]:
        """These settings for a uv process, and none of the user's others. Arguments would show passwords in `ps`."""
        settings = {
            "UV_DEFAULT_INDEX": self.urls[-1],
            "UV_INDEX": " ".join(self.urls[:-1]),
            "UV_INSECURE_HOST": " ".join(self.trusted_hosts),
            "UV_HTTP_TIMEOUT": str(max(1, round(self.timeout))),
            "UV_HTTP_RETRIES": "1",
            "SSL_CERT_DIR" if self.cert and Path(self.cert).is_dir() else "SSL_CERT_FILE": self.cert,
            "SSL_CLIENT_CERT": self.client_cert,
        }
        kept = ("UV_NATIVE_TLS", "UV_SYSTEM_CERTS")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("UV_") or name in kept}
        return inherited | {name: value for name, value in settings.items() if value}


def _address(index: str) -> str:
    """uv lets an index have a name, under which its credentials are in the environment."""
    name, url = match.groups() if (match := re.fullmatch(r"([\w.-]+)=(.+)", index)) else ("", index)
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
    login = [quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")]
    if any(login) and "@" not in urlsplit(url).netloc:
        url = url.replace("://", f"://{':'.join(login)}@", 1)
    return url.rstrip("/")


def _uv_environment() -> dict[str, str]:
    get = os.environ.get
    return {
        "index-url": get("UV_DEFAULT_INDEX") or get("UV_INDEX_URL", ""),
        "extra-index-url": get("UV_INDEX") or get("UV_EXTRA_INDEX_URL", ""),
        "trusted-host": get("UV_INSECURE_HOST", ""),
        "timeout": get("UV_HTTP_TIMEOUT", ""),
        "client-cert": get("SSL_CLIENT_CERT", ""),
    }


def _pip_environment() -> dict[str, str]:
    return {name[4:].lower().replace("_", "-"): value for name, value in os.environ.items() if name.startswith("PIP_")}


def _uv_files() -> Iterator[dict[str, str]]:
    if os.environ.get("UV_NO_CONFIG"):
        return
    home = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME") or Path.home() / ".config"
    system = Path(os.environ.get("PROGRAMDATA", "/etc"))
    chosen = os.environ.get("UV_CONFIG_FILE")
    for path in [Path(chosen)] if chosen else [Path(home, "uv", "uv.toml"), system / "uv" / "uv.toml"]:
        if path.is_file():
            try:
                yield _uv_settings(tomllib.loads(path.read_text(encoding="utf-8-sig")))
            except (ValueError, OSError, KeyError, TypeError, AttributeError) as error:
                raise IndexUnavailable(f"uv's settings in {path} cannot be read: {error!r}. Mend them.") from error


def _uv_settings(document: dict[str, Any]) -> dict[str, str]:
    settings = document | document.get("pip", {})
    indexes = [index for index in settings.get("index", []) if not index.get("explicit")]
    urls = {(f"{i['name']}=" if "name" in i else "") + i["url"]: i.get("default") for i in indexes}
    return {
        "index-url": next((url for url in urls if urls[url]), settings.get("index-url", "")),
        "extra-index-url": " ".join([*(url for url in urls if not urls[url]), *settings.get("extra-index-url", [])]),
        "trusted-host": " ".join(settings.get("allow-insecure-host", [])),
    }


def _pip_files() -> Iterator[dict[str, str]]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    user = [user_config_path("pip", appauthor=False, roaming=True), Path.home() / ".config/pip", Path.home() / ".pip"]
    system = [*site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep), "/etc"]
    paths = [Path(sys.prefix, name), *(f / name for f in user if not chosen), *(Path(f, name) for f in system)]
    for path in [Path(chosen), *paths] if chosen else paths:
        parser = configparser.RawConfigParser()
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:
            raise IndexUnavailable(redact(f"pip's settings in {path} cannot be read: {error}. Mend them.")) from error
        for section in filter(parser.has_section, ("install", "global")):
            yield {key.replace("_", "-"): value for key, value in parser.items(section)}
