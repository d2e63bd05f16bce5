import asyncio
import hashlib
import io
import sys
import tarfile
import zipfile

import pytest

from sandbox import homemade
from sandbox.container import Container
from sandbox.engine import OWNER
from sandbox.errors import BuildFailed, SandboxError
from sandbox.images import base_image, build, homemade_base, with_packages, with_wheels
from sandbox.launch import run_image
from sandbox.wheels import build_wheel

FROM = b"ARG BASE_IMAGE=python:3.12-slim\nFROM ${BASE_IMAGE}\n"
DOCKERFILE = b"""WORKDIR /app
COPY requirements.txt .
RUN python -m pip install --no-cache-dir --require-hashes -r requirements.txt
USER 4242
ENTRYPOINT ["python", "-m", "pkg"]
COPY pkg pkg
"""
MAIN = b"import greeting, os, sys; print(greeting.WORD, os.getuid(), os.listdir('pkg'), sys.argv[1:], input())"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="A base can be made only on Linux.")


def wheel_bytes(name, source):
    info = f"{name}-1.0.dist-info"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in {
            f"{name}.py": source,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return buffer.getvalue()


def wheel(folder, name, source):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    path.write_bytes(wheel_bytes(name, source))
    return path


def sdist(folder):
    path = folder / "greeting-1.0.tar.gz"
    text = b'[build-system]\nrequires = ["backend"]\nbuild-backend = "backend"\n'
    with tarfile.open(path, "w:gz") as archive:
        entry = tarfile.TarInfo("greeting-1.0/pyproject.toml")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    return path


def layers(engine):
    return {image["Id"] for image in engine.client._api.images(all=True, filters={"label": f"{OWNER}={engine.id}"})}


def loose_ends(engine):
    filters = {"label": f"{OWNER}={engine.id}", "dangling": True}
    return engine.client._api.images(filters=filters)


@pytest.fixture
async def project(engine, base, tmp_path):
    greeting = wheel(tmp_path, "greeting", "WORD = 'hello'")
    pin = f"greeting==1.0 --hash=sha256:{hashlib.sha256(greeting.read_bytes()).hexdigest()}"
    files = {"Dockerfile": FROM + DOCKERFILE, "requirements.txt": pin.encode(), "pkg/__main__.py": MAIN}
    return files, await with_wheels(engine, base, [greeting])


async def test_facts_come_from_the_image(base, box):
    script = "import platform as p; print(p.python_version(), p.machine(), *p.libc_ver())"
    said = (await box.exec(["python", "-c", script])).stdout.split()
    assert said == [base.python_version, base.machine, base.libc, base.libc_version]
    assert base.python_version.startswith(base.python + ".")


async def test_an_image_without_python_is_no_base(engine, base):
    async with build(engine, {"Dockerfile": FROM + b"ENV PATH=/nowhere"}, base) as image:
        with pytest.raises(SandboxError, match="cannot be a base image"):
            await base_image(engine, image.ref, print)


async def test_packages_are_cached_by_content(engine, base, tmp_path):
    async def word(text):
        wheels = [wheel(tmp_path, "greeting", f"print({text!r})")]
        image, twin = await asyncio.gather(*(with_packages(engine, base, wheels) for _ in range(2)))
        assert image == twin
        return (await run_image(engine, image, ["python", "-m", "greeting"], timeout=30)).stdout

    assert [await word("one"), await word("two")] == ["one\n", "two\n"]


async def test_a_broken_wheel_is_not_engine_trouble(engine, base, tmp_path):
    (broken := tmp_path / "broken-1.0-py3-none-any.whl").write_bytes(b"not a zip")
    with pytest.raises(BuildFailed, match="broken"):
        await with_packages(engine, base, [broken])


async def test_an_image_builds_offline_and_runs_as_its_user_would(engine, project):
    files, base = project
    files |= {"pkg/secret.txt": b"", ".dockerignore": b"\xef\xbb\xbf**/*.txt\r\n!requirements.txt\r\nDockerfile\r\n"}
    async with build(engine, files, base) as image:
        result = await run_image(engine, image, ["a b"], stdin=b"typed", timeout=30)
    assert result.stdout == "hello 4242 ['__main__.py'] ['a b'] typed\n"
    assert not await engine.has_image(image.ref)


@pytest.mark.parametrize(("owner", "writable"), [(4242, True), (0, False)])
async def test_the_working_folder_is_writable_only_if_the_image_makes_it_so(engine, base, owner, writable):
    dockerfile = FROM + f"RUN mkdir /data && chown {owner} /data\nWORKDIR /data\nUSER 4242".encode()
    async with build(engine, {"Dockerfile": dockerfile}, base) as image:
        result = await run_image(engine, image, ["touch", "notes.db"], timeout=30)
    assert (result.status == 0) == writable


async def test_identical_builds_share_their_setup_and_nothing_else(engine, project):
    async with build(engine, *project) as kept:
        before = layers(engine)
        async with build(engine, *project):
            assert len(layers(engine) - before) == 1
        assert layers(engine) == before
        assert (await run_image(engine, kept, [], stdin=b"x", timeout=30)).status == 0


@pytest.mark.parametrize(
    ("dockerfile", "logged"),
    [
        (FROM + b"RUN echo $((6 * 7)); exit 1", "42"),
        (FROM + b"COPY a a\nCOPY absent .", "absent"),
        (FROM + b"NONSENSE", "NONSENSE"),
    ],
)
async def test_a_failed_build_gives_its_log_and_leaves_nothing(engine, base, dockerfile, logged):
    with pytest.raises(BuildFailed) as failure:
        async with build(engine, {"Dockerfile": dockerfile, "a": b""}, base):
            pass
    assert logged in failure.value.log
    assert not loose_ends(engine)


async def test_a_cancelled_build_stops_and_leaves_nothing(engine, base):
    def sleepers():
        found = engine.client._api.containers(all=True, filters={"label": f"{OWNER}={engine.id}"})
        return [container for container in found if "sleep 600" in container["Command"]]

    async def use():
        async with build(engine, {"Dockerfile": FROM + b"COPY a a\nRUN sleep 600", "a": b""}, base):
            pass

    task = asyncio.create_task(use())
    while not sleepers() and not task.done():  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sleepers() and not loose_ends(engine)


async def test_a_source_package_is_built_in_a_container(engine, base, tmp_path):
    built = wheel_bytes("greeting", "")
    backend = f"""
import os
def build_wheel(folder, *_, **__):
    assert os.getuid() == 10001
    with open(folder + "/greeting-1.0-py3-none-any.whl", "wb") as file:
        file.write({built!r})
    return os.path.basename(file.name)
"""
    path = await build_wheel(engine, base, sdist(tmp_path), [wheel(tmp_path, "backend", backend)], tmp_path / "out")
    assert path == tmp_path / "out" / "greeting-1.0-py3-none-any.whl"
    assert path.read_bytes() == built


async def test_a_source_package_that_does_not_build_gives_its_log(engine, base, tmp_path):
    with pytest.raises(BuildFailed, match=r"greeting-1\.0\.tar\.gz") as failure:
        await build_wheel(engine, base, sdist(tmp_path), [], tmp_path)
    assert "backend" in failure.value.log


@on_linux
async def test_the_homemade_base_has_what_projects_expect(engine):
    script = """
import bz2, ctypes, getpass, locale, lzma, multiprocessing, socket, sqlite3, ssl, subprocess, sys, zoneinfo
ctypes.CDLL("libstdc++.so.6")
socket.gethostbyname("localhost")
getpass.getuser()
assert sys.prefix == "/usr/local" and locale.getpreferredencoding().lower() == "utf-8"
assert ssl.create_default_context().get_ca_certs()
subprocess.run("bash -c 'pip --version | grep pip' && env -i /usr/local/bin/python -V", shell=True, check=True)
"""
    image = await homemade_base(engine)
    async with Container.start(engine, image) as box:
        result = await box.exec(["python", "-c", script])
    assert image.homemade and (result.status, result.stderr) == (0, "")


@on_linux
def test_the_homemade_base_holds_nothing_private():
    with tarfile.open(fileobj=io.BytesIO(homemade.root_filesystem())) as archive:
        entries = archive.getmembers()
    names = {entry.name for entry in entries}
    assert not [name for name in names if name.startswith(("home/", "root/")) or "-packages/" in name]
    assert not [name for name in names if name.endswith(("EXTERNALLY-MANAGED", "sitecustomize.py", "pip.conf"))]
    assert {name for name in names if name.startswith("etc/") and not name.startswith("etc/ssl")} == {
        f"etc/{name}" for name in ("passwd", "group", "nsswitch.conf", "ld.so.conf")
    }
    assert {(entry.uid, entry.uname) for entry in entries} == {(0, "")}
