"""Judge the real test suites of PyPI projects, from their sdists, and time that against plain pytest.

python benchmarks/gate_projects.py [NAME ...]
"""

import asyncio
import sys
import tarfile
import time

from sandbox.container import Container
from sandbox.engine import Engine
from sandbox.images import base_image
from validation.gate import Gate, decide
from validation.gate.installation import import_roots, site_files
from validation.imports import Dependencies, Resolver

PROJECTS = ("cachetools", "itsdangerous", "toolz", "semver", "schema", "inflection", "sqlparse")


async def sdist(resolver, name):
    newest = next(file for file in (await resolver.index.page(name)).latest() if not file.is_wheel)
    with tarfile.open(await resolver.index.download(newest)) as archive:
        members = (each for each in archive if each.isfile())
        return newest.version, {each.name.partition("/")[2]: archive.extractfile(each).read() for each in members}


async def plain_pytest(box, files):
    await box.reset()
    await box.write(files)
    await box.write(site_files(files), "/tmp/site")
    path = ":".join(["/tmp/site", *(f"/work/{root}" for root in import_roots(files))])
    began = time.monotonic()
    result = await box.exec(["python", "-m", "pytest", "-q"], env={"PYTHONPATH": path}, timeout=900)
    return (result.stdout.strip() or result.stderr.strip()).splitlines()[-1], time.monotonic() - began


async def main(names):
    resolver = Resolver()
    async with Engine.connect() as engine:
        dependencies = Dependencies(engine, await base_image(engine, None, print), resolver)
        for name in names:
            version, files = await sdist(resolver, name)
            async with Container.start(engine, (await dependencies.for_existing(files)).image) as box:
                summary, plain = await plain_pytest(box, files)
                began = time.monotonic()
                evidence = await Gate(box).examine(files)
                seconds = time.monotonic() - began
            verdict = decide(evidence, 90)
            counted = sum(case.counted for case in evidence.cases)
            print(
                f"{name} {version}: {'pass' if verdict.passed else 'FAIL'} at {verdict.score}%, {counted} of", end=" "
            )
            print(f"{len(evidence.cases)} tests count, {seconds:.1f} s; plain pytest {plain:.1f} s ({summary})")
            for line in (*verdict.reasons, *remarks(evidence)[:12]):
                print("   ", line)


def remarks(evidence):
    odd = (case for case in evidence.cases if not (case.passed and case.counted))
    return list({case.function: f"{case.id}: {case.outcome}. {case.note or case.headline}" for case in odd}.values())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or PROJECTS))
