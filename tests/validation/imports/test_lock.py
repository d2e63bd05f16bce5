import subprocess
import sys
from functools import partial

import pytest

from sandbox.wheels import build_wheel
from tests.support.index import EVERYTHING, HANG
from validation.imports import IndexUnavailable
from validation.imports.index import Index
from validation.imports.lock import Locker
from validation.imports.target import Target

pytestmark = pytest.mark.usefixtures("index")

AMD64 = Target("3.12.0", "x86_64", "glibc", "2.41")
BACKEND = """
import pathlib, zipfile, builder
def build_wheel(folder, *_, **__):
    pathlib.Path({marker!r}).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path({marker!r}).touch()
    with zipfile.ZipFile(folder + "/widgetry-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in {{
            "widgetry.py": "x = 1",
            "widgetry-1.0.dist-info/METADATA":
                "Metadata-Version: 2.1\\nName: widgetry\\nVersion: 1.0\\nRequires-Dist: six",
            "widgetry-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any",
            "widgetry-1.0.dist-info/RECORD": "",
        }}.items():
            wheel.writestr(zipfile.ZipInfo(name), text)
    return "widgetry-1.0-py3-none-any.whl"
"""
PYPROJECT = '[build-system]\nrequires = [{requires!r}]\nbuild-backend = "backend"\nbackend-path = ["."]'


async def lock(*runtime, target=AMD64, builder=None, ceilings=None, deny=()):
    return await Locker(Index.configured(), target, builder, ceilings or {}, deny).lock(runtime, ["pytest"])


def pip_accepts(text, folder, *options):
    (folder / "requirements.txt").write_text(text)
    command = ["download", "--require-hashes", "--no-cache-dir", "-r", "requirements.txt", *map(str, options)]
    done = subprocess.run([sys.executable, "-m", "pip", *command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return sorted(wheel.name for wheel in folder.glob("*.whl"))


async def test_the_lock_installs_on_amd64_and_arm64(index, tmp_path):
    for machine in ("x86_64", "aarch64"):
        index.add("numpy", tag=f"py3-none-manylinux_2_17_{machine}", requires=["six; platform_machine == 'aarch64'"])
    index.add("six")
    found = await lock("numpy")
    assert "127.0.0.1" not in found.requirements_txt
    assert 'six==1.0 ; platform_machine in "aarch64' in found.requirements_txt
    for machine in ("x86_64", "aarch64"):
        options = ["--only-binary", ":all:", "--platform", f"manylinux_2_17_{machine}"]
        assert f"numpy-1.0-py3-none-manylinux_2_17_{machine}.whl" in pip_accepts(
            found.requirements_txt, tmp_path, *options
        )


@pytest.mark.parametrize(
    ("target", "tag"),
    [
        (AMD64, "cp312-cp312-manylinux_2_34_x86_64"),
        (Target("3.12.0", "x86_64", "glibc", "2.31"), "cp39-abi3-manylinux2014_x86_64"),
        (Target("3.12.0", "aarch64", "musl", "1.2"), "cp312-cp312-musllinux_1_2_aarch64"),
    ],
)
async def test_the_wheel_is_the_one_for_the_image(index, target, tag):
    for platform in ("manylinux_2_34_x86_64", "musllinux_1_2_aarch64", "win_amd64"):
        index.add("numpy", tag=f"cp312-cp312-{platform}")
    index.add("numpy", tag="cp39-abi3-manylinux2014_x86_64")
    assert (await lock("numpy", target=target)).wheels["numpy"].name == f"numpy-1.0-{tag}.whl"


async def test_the_user_hears_when_the_other_machine_has_no_wheel(index):
    index.add("numpy", tag="py3-none-manylinux_2_17_x86_64")
    found = await lock("numpy")
    assert (found.problems, "numpy==1.0 \\" in found.requirements_txt) == ((), True)
    assert ["no aarch64 wheel" in note for note in found.notes] == [True]


async def test_conflicts_go_back_in_words_and_the_rest_is_locked(index):
    index.add("requests", requires=["idna>=2"])
    index.add("rich")
    for version in ("1.0", "2.0"):
        index.add("idna", version=version)
    found = await lock("idna<2", "requests", "rich==99.0", "flask")
    problems = {problem.subject: problem for problem in found.problems}
    kinds = {subject: problem.kind for subject, problem in problems.items()}
    assert kinds == {"flask": "missing", "idna<2": "conflict", "rich==99.0": "conflict"}
    assert "depend on idna>=2" in problems["idna<2"].message.replace("depends", "depend")
    assert found.versions == {"idna": "2.0", "pytest": "1.0", "requests": "1.0"}


async def test_a_denied_package_is_not_installed_by_way_of_another(index):
    index.add("requests", requires=["idna"])
    index.add("idna")
    found = await lock("requests", deny=["idna"])
    assert [(problem.subject, problem.kind) for problem in found.problems] == [("requests", "denied")]
    assert found.versions == {"pytest": "1.0"}


@pytest.mark.parametrize(("ceiling", "expected"), [("1.0", "1.0"), ("1.5", "1.0"), ("0.1", "2.0")])
async def test_ceilings_hold_as_far_as_such_versions_exist(index, ceiling, expected):
    index.add("pytest", version="2.0")
    assert (await lock(ceilings={"PyTest": ceiling, "unused": "1"})).versions == {"pytest": expected}


@pytest.mark.parametrize(("failure", "words"), [(503, "503"), (HANG, "timed out")])
async def test_an_outage_is_raised_and_the_next_try_works(index, monkeypatch, failure, words):
    monkeypatch.setenv("PIP_TIMEOUT", "1")
    index.failures[EVERYTHING] = failure
    with pytest.raises(IndexUnavailable, match=words):
        await lock()
    index.failures.clear()
    monkeypatch.delenv("PIP_TIMEOUT")
    assert (await lock()).problems == ()


async def test_a_warm_lock_needs_no_index_unless_its_wheels_are_gone(index):
    first = await lock()
    index.requests.clear()
    assert (await lock(), index.requests, first.requirements_txt) == (first, [], "")
    first.wheels["pytest"].unlink()
    assert (await lock()).wheels["pytest"].is_file()


async def test_a_release_newer_than_the_cached_page_is_fetched(index):
    await lock()
    index.add("pytest", version="2.0")
    assert (await lock("pytest>=2")).wheels["pytest"].name.startswith("pytest-2.0")


async def test_a_download_that_does_not_match_its_hash_is_not_kept(index, tmp_path):
    index.add("pytest", {"pytest.py": "x = 1"}, version="2.0")
    name = "pytest-2.0-py3-none-any.whl"
    index.files[name] = index.files[name].replace(b"x = 1", b"x = 2")
    with pytest.raises(IndexUnavailable, match="hash"):
        await lock()
    assert not list(tmp_path.rglob("files/*/*"))


async def test_source_is_built_in_a_container_and_never_on_the_host(engine, base, index, tmp_path):
    marker = tmp_path / "built-here"
    source = {"backend.py": BACKEND.format(marker=str(marker)), "pyproject.toml": PYPROJECT.format(requires="builder")}
    index.add_source("widgetry", source)
    index.add("gadgetry", requires=["widgetry"])
    index.add("builder")
    index.add("six")
    found = await lock("gadgetry", builder=partial(build_wheel, engine, base))
    assert (found.problems, found.runtime_names, marker.exists()) == ((), ("gadgetry", "six", "widgetry"), False)
    links = [f"--find-links={wheel.parent}" for wheel in found.wheels.values()]
    assert len(pip_accepts(found.requirements_txt, tmp_path, "--no-index", *links)) == 3
    assert index.pages["widgetry"][0]["hashes"]["sha256"] in found.requirements_txt


@pytest.mark.parametrize("requires", ["builder", "builder @ file:///tmp/builder"])
async def test_source_that_does_not_build_goes_back_to_the_engineer(engine, base, index, requires):
    index.add_source("widgetry", {"pyproject.toml": PYPROJECT.format(requires=requires)})
    index.add("builder")
    found = await lock("widgetry", builder=partial(build_wheel, engine, base))
    assert [(problem.subject, problem.kind) for problem in found.problems] == [("widgetry", "unbuildable")]
