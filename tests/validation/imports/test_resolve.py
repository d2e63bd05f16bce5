import random
import time

import pytest

from tests.support.index import EVERYTHING, HANG
from validation.imports import IndexUnavailable, Resolver, WebSearch


async def resolve(source="", wanted=(), test="", **options):
    files = {"app.py": source.encode(), "tests/test_app.py": test.encode()}
    return await Resolver(**options).resolve(files, "3.12", wanted)


def advising(*names):
    async def adviser(module, hits):
        adviser.asked.append((module, hits))
        return names

    adviser.asked = []
    return adviser


async def test_popular_imports_resolve_without_the_index(index):
    found = await resolve("import yaml, PIL, sklearn, os, requests", test="import app, freezegun, yaml")
    assert found.runtime == ("pillow", "pyyaml", "requests", "scikit-learn")
    assert found.test == ("freezegun", "pytest")
    assert (found.problems, index.requests) == ((), [])


async def test_optional_and_type_only_imports_are_neither_installed_nor_blamed(index):
    found = await resolve("try:\n import ujson, acme\nexcept ImportError:\n pass\nif TYPE_CHECKING:\n import numpy")
    assert (found.runtime, found.problems, index.requests) == ((), (), [])


async def test_needs_that_no_import_shows_are_met(index):
    test = "from fastapi.testclient import TestClient\nasync def test_it(mocker): ..."
    found = await resolve("from fastapi import UploadFile", test=test)
    assert found.runtime == ("fastapi", "python-multipart")
    assert found.test == ("httpx", "httpx2", "pytest", "pytest-asyncio", "pytest-mock")


async def test_a_database_url_needs_its_driver_only_with_sqlalchemy(index):
    url = "URL = 'sqlite+aiosqlite:///app.db'"
    assert (await resolve(url)).runtime == ()
    assert (await resolve(f"import sqlalchemy\n{url}")).runtime == ("aiosqlite", "sqlalchemy")


async def test_wanted_packages_keep_their_limits_and_find_their_scope(index):
    wanted = ["Uvicorn[standard]>=0.30", "uvicorn<9", "pytest-cov", "httpx<1", "opencv-python-headless", "json"]
    found = await resolve("import cv2", wanted, test="import httpx, uvicorn")
    assert found.runtime == ("opencv-python-headless", "uvicorn[standard]<9,>=0.30")
    assert (found.test, found.problems) == (("httpx<1", "pytest", "pytest-cov"), ())


@pytest.mark.parametrize(("name", "meant"), [("jwt", "pyjwt"), ("sklearn", "scikit-learn"), ("PIL", "pillow")])
async def test_a_module_name_given_as_a_package_is_refused_for_the_real_one(index, name, meant):
    index.add(name)
    found = await resolve(f"import {name}", [name])
    assert found.runtime == (meant,)
    assert [(problem.kind, f"Use {meant}" in problem.message) for problem in found.problems] == [("suspicious", True)]


@pytest.mark.parametrize(
    "line",
    [
        "-e ./x",
        "./x",
        "x @ file:///tmp/x",
        "git+http://127.0.0.1/x.git",
        "--index-url http://127.0.0.1/simple",
        "requests\n--no-binary :all:",
        "requests --hash=sha256:00",
        "requests===--pre",
        "x.tar.gz",
        "x-1-py3-none-any.whl",
        "",
    ],
)
async def test_paths_urls_and_options_are_refused(index, line):
    found = await resolve(wanted=[line])
    assert [problem.kind for problem in found.problems] == ["refused"]
    assert (found.runtime, index.requests) == ((), [])
    assert "\n" not in str(found.problems[0])


@pytest.mark.parametrize("name", ["widgetry", "python-widgetry", "pywidgetry"])
async def test_an_established_package_that_holds_the_module_is_accepted(index, name):
    index.add(name, {"widgetry/__init__.py": "", "widgetry/parts.py": "x = 1"})
    assert (await resolve("from widgetry.parts import x")).runtime == (name,)


async def test_a_package_with_only_source_is_read_and_not_run(index):
    index.add_source("widgetry", {"setup.py": "raise SystemExit", "src/widgetry.py": "x = 1"})
    assert (await resolve("import widgetry")).runtime == ("widgetry",)


@pytest.mark.parametrize(
    ("module", "published", "kind", "words"),
    [
        ("widgetry", None, "missing", "No package"),
        ("reqeusts", None, "missing", "Did you mean the package requests"),
        ("reqeusts", {}, "suspicious", "Use requests instead"),
        ("widgetry", {"age_days": 1}, "suspicious", "1 day(s) old"),
        ("widgetry", {"age_days": 1, "files": {}}, "suspicious", "1 day(s) old"),
        ("widgetry", {"age_days": None}, "suspicious", "how old"),
        ("widgetry", {"yanked": True}, "suspicious", "yanked"),
        ("widgetry", {"files": {"widgetry/__init__.py": ""}}, "suspicious", "holds no code"),
        ("widgetry", {"files": {"other.py": "x = 1"}}, "missing", "has no module widgetry"),
        ("widgetry", {"files": {"widgetry/knobs/a.py": "x = 1"}}, "missing", "has no module widgetry"),
        ("widgetry", {"files": {"widgetry.py": "x = 1", "yaml.py": "x = 1"}}, "suspicious", "a module of pyyaml"),
        ("azure", {}, "missing", "namespace"),
        ("azure.storage.moon", {"files": {"azure/storage/__init__.py": "x = 1"}}, "missing", "azure.storage.blob"),
        ("utils", {}, "missing", "The project has no module utils"),
        ("distutils", {}, "missing", "standard library of Python 3.12"),
    ],
)
async def test_a_doubtful_import_goes_back_with_its_reason(index, module, published, kind, words):
    if published is not None:
        index.add(module, **published)
    found = await resolve(f"import requests\nimport {module}")
    (problem,) = found.problems
    assert (problem.path, problem.line, problem.subject, problem.kind) == ("app.py", 2, module, kind)
    assert words in problem.message
    assert found.runtime == ("requests",)


async def test_a_member_of_an_unlisted_namespace_is_found_by_its_name(index):
    index.add("widgetry-knobs", {"widgetry/knobs/__init__.py": "x = 1"})
    assert (await resolve("from widgetry import knobs")).runtime == ("widgetry-knobs",)


async def test_the_successor_that_starlette_needs_is_not_taken_for_an_imitation(index):
    index.add("httpx2")
    assert (await resolve("import httpx2")).runtime == ("httpx2",)


async def test_a_backport_stands_in_for_a_module_that_python_dropped(index):
    index.add("pyasyncore", {"asyncore/__init__.py": "x = 1"})
    assert (await resolve("import asyncore", ["pyasyncore"])).problems == ()


async def test_the_user_can_allow_and_deny(index):
    index.add("our-fork", {"yaml.py": "x = 1", "inhouse.py": "x = 1"}, age_days=0)
    found = await resolve("import yaml, inhouse, rich", ["our-fork"], allow=["Our_Fork"], deny=["Rich"])
    assert found.runtime == ("our-fork",)
    assert [(problem.subject, problem.kind) for problem in found.problems] == [("rich", "denied")]


async def test_an_outage_is_raised_and_never_remembered(index):
    index.add("widgetry")
    index.failures[EVERYTHING] = 503
    resolver = Resolver()
    with pytest.raises(IndexUnavailable, match="503"):
        await resolver.resolve({"a.py": b"import widgetry"}, "3.12")
    index.failures.clear()
    assert (await resolver.resolve({"a.py": b"import widgetry"}, "3.12")).runtime == ("widgetry",)


async def test_a_timeout_is_an_outage_even_if_a_less_likely_name_would_do(index, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "0.3")
    index.add("python-widgetry", {"widgetry.py": "x = 1"})
    index.failures["widgetry"] = HANG
    with pytest.raises(IndexUnavailable, match="timed out"):
        await resolve("import widgetry")


async def test_answers_are_cached_between_runs_and_a_damaged_cache_is_ignored(index, tmp_path):
    index.add("widgetry")
    first = await resolve("import widgetry, gadgetry")
    asked = len(index.requests)
    assert (await resolve("import widgetry, gadgetry"), len(index.requests)) == (first, asked)
    for entry in (tmp_path / "cache").rglob("*.json"):
        entry.write_text('{"files": [')
    assert await resolve("import widgetry, gadgetry") == first


async def test_look_ups_run_side_by_side(index):
    index.latency = 0.1
    start = time.monotonic()
    await resolve("\n".join(f"import widgetry_{letter}" for letter in "abcdefgh"))
    assert time.monotonic() - start < len(index.requests) * index.latency


@pytest.mark.parametrize("ranges", [True, False])
async def test_a_wheel_is_listed_by_range_request_where_the_server_allows(index, ranges):
    index.ranges = ranges
    many = {f"widgetry/part_{number}.py": "x = 1" for number in range(4000)}
    index.add("widgetry", {"widgetry/data.bin": random.Random(0).randbytes(10**6).hex(), **many})
    assert (await resolve("import widgetry.part_7")).runtime == ("widgetry",)
    assert (index.bytes_sent < 10**6) == ranges


async def test_an_import_is_found_through_search_and_the_model(index, tavily):
    index.add("sprocket-works", {"widgetry.py": "x = 1"})
    index.add("young-widgets", {"widgetry.py": "x = 1"}, age_days=2)
    tavily.results["widgetry"] = [{"title": "Docs", "url": "https://example.org", "content": "Part of Sprocket Works"}]
    adviser = advising("-e ./x", "invented", "young-widgets", "Sprocket_Works")
    found = await resolve("import widgetry", search=WebSearch(tavily.key, tavily.url), adviser=adviser)
    assert (found.runtime, found.problems) == (("sprocket-works",), ())
    assert [(module, hits[0].title) for module, hits in adviser.asked] == [("widgetry", "Docs")]
    assert (await resolve("import widgetry")).runtime == ("sprocket-works",)


async def test_a_search_result_that_names_the_package_needs_no_model(index, tavily):
    index.add("sprocket-works", {"widgetry.py": "x = 1"})
    tavily.results["widgetry"] = [{"title": None, "url": "", "content": "Run `pip install sprocket-works`."}]
    adviser = advising()
    found = await resolve("import widgetry", search=WebSearch(tavily.key, tavily.url), adviser=adviser)
    assert (found.runtime, adviser.asked) == (("sprocket-works",), [])


@pytest.mark.parametrize("status", [401, 429, 500])
async def test_a_failing_search_matters_only_when_nothing_else_answers(index, tavily, status):
    index.add("sprocket-works", {"widgetry.py": "x = 1"})
    tavily.status = status
    search, notes = WebSearch(tavily.key, tavily.url), []
    with pytest.raises(IndexUnavailable, match="TAVILY_API_KEY"):
        await resolve("import widgetry", search=search)
    found = await resolve(
        "import widgetry, yaml", search=search, adviser=advising("sprocket-works"), notify=notes.append
    )
    assert (found.runtime, len(notes)) == (("pyyaml", "sprocket-works"), 1)
