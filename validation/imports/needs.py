"""Packages that code needs although it never imports them."""

import re
from collections.abc import Collection, Iterator

_TEST_TOOLS = re.compile(
    r"pytest(-.*)?|coverage|hypothesis|freezegun|time-machine|responses|respx|requests-mock|aioresponses|mock|moto"
    r"|pyfakefs|factory-boy|vcrpy|syrupy|asgi-lifespan|ruff|mypy|flake8|tox|nox|types-.*"
)

SERVERS = frozenset({"uvicorn", "gunicorn", "hypercorn", "daphne", "granian", "waitress"})
"""Started by a command, so needed at run time even when only a test imports them."""

_BY_IMPORT = {
    # Today's Starlette asks for httpx2; a pinned older one knows only httpx.
    "fastapi": {
        r"\btestclient\b": "httpx2 httpx",
        r"\b(UploadFile|OAuth2PasswordRequestForm)\b|\b(Form|File)\(|\.form\(\)": "python-multipart",
        r"\bJinja2Templates\b": "jinja2",
    },
    "starlette": {
        r"\btestclient\b": "httpx2 httpx",
        r"\.form\(\)": "python-multipart",
        r"\bJinja2Templates\b": "jinja2",
        r"\bSessionMiddleware\b": "itsdangerous",
    },
    "pydantic": {r"\b(EmailStr|NameEmail)\b": "email-validator"},
    "bs4": {r"""["'](lxml|lxml-xml|xml)["']""": "lxml", r"""["']html5lib["']""": "html5lib"},
    "httpx": {r"\bhttp2=True": "h2"},
    "pandas": {
        r"\.(read_excel|to_excel|ExcelWriter)\(": "openpyxl",
        r"\.(read|to)_(parquet|feather)\(": "pyarrow",
        r"\.to_markdown\(": "tabulate",
        r"\.read_(html|xml)\(": "lxml",
    },
    "sqlalchemy": {r"\bext\.asyncio\b": "greenlet"},
    "zoneinfo": {r"\bZoneInfo\b": "tzdata"},
}
_BY_DATABASE_URL = {
    "sqlite+aiosqlite:": "aiosqlite",
    "postgresql+asyncpg:": "asyncpg",
    "postgresql+psycopg2:": "psycopg2-binary",
    "mysql+pymysql:": "pymysql",
}
DRIVERS = frozenset(_BY_DATABASE_URL.values())
"""Needed only where SQLAlchemy is there to read the URL, which is often in another file."""
_BY_MARK = {
    "mark.asyncio": "pytest-asyncio",
    "mark.anyio": "anyio",
    "mark.trio": "pytest-trio",
    "mark.timeout": "pytest-timeout",
    "mark.django_db": "pytest-django",
    "mark.freeze_time": "pytest-freezer",
    "mark.respx": "respx",
}
_BY_FIXTURE = {
    "mocker": "pytest-mock",
    "httpx_mock": "pytest-httpx",
    "respx_mock": "respx",
    "requests_mock": "requests-mock",
    "aiohttp_client": "pytest-aiohttp",
    "freezer": "pytest-freezer",
    "httpserver": "pytest-httpserver",
}


def is_needed_by_popular(name: str) -> bool:
    """Whether this file vouches for a package. Starlette's httpx2 is unranked, and looks like an imitation."""
    return any(name in packages.split() for rules in _BY_IMPORT.values() for packages in rules.values())


def is_test_tool(name: str) -> bool:
    return bool(_TEST_TOOLS.fullmatch(name))


def needs(source: str, imported: Collection[str], test: bool) -> Iterator[str]:
    """What one file needs, given the top-level modules that it imports."""
    for top in _BY_IMPORT.keys() & imported:
        for pattern, packages in _BY_IMPORT[top].items():
            if re.search(pattern, source):
                yield from packages.split()
    if "+" in source:
        yield from (package for text, package in _BY_DATABASE_URL.items() if text in source)
    if test:
        yield from (package for mark, package in _BY_MARK.items() if mark in source)
        for fixture, package in _BY_FIXTURE.items():
            if (
                fixture in source
                and re.search(rf"def \w+\([^)]*\b{fixture}\b", source)
                and f"def {fixture}(" not in source
            ):
                yield package
        if "async def test" in source and not re.search(r"anyio|trio|IsolatedAsyncioTestCase", source):
            yield "pytest-asyncio"
