"""`trivet deps` beside pipreqs, for accuracy and time, against an index on loopback.

    python -m benchmarks.imports LABELLED.tsv PIPREQS_PYTHON

LABELLED.tsv has the columns import_path, class and accepted (names, STDLIB or NONE). PIPREQS_PYTHON is the
interpreter of an environment that holds pipreqs.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from packaging.utils import canonicalize_name

from tests.support.index import MockIndex
from validation.imports.scan import parse

TRIVET = [str(Path(sys.executable).with_name("trivet")), "deps", "--json"]
PACKAGES, INVENTED = 40, 2
# pipreqs does not say which import led to which package, so it is given one import at a time.
PIPREQS_ONE_BY_ONE = """
import json, logging, pathlib, sys
from pipreqs import pipreqs as p
logging.disable()
names = lambda folder: p.get_pkg_names(p.get_all_imports(str(folder)))
folders = pathlib.Path(sys.argv[1]).iterdir()
print(json.dumps({f.name: [i["name"] for i in p.get_imports_info(names(f), sys.argv[2])] for f in folders}))
"""


def stock(index, rows):
    """The right projects, and for each trap a decoy that bears the module's name and ships it too."""
    for row in rows:
        module = row["import_path"]
        names = [] if row["accepted"] in ("STDLIB", "NONE") else row["accepted"].split(",")
        for name in [*names, *([module] if row["class"] == "trap" else [])]:
            index.add(name, {f"{module.replace('.', '/')}/__init__.py": "x = 1"})


def judge(row, packages):
    accepted = set(row["accepted"].split(","))
    if set(map(canonicalize_name, packages)) - accepted:
        return "wrong package"
    return "right" if packages or accepted & {"STDLIB", "NONE"} else "unresolved"


def run(command, environment):
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    if not done.stdout or done.returncode > 1:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def accuracy(rows, index, pipreqs, scratch, environment):
    for row in rows:
        (folder := scratch / "labelled" / f"use of {row['import_path']}").mkdir(parents=True)
        (folder / "program.py").write_text(f"import {row['import_path']}\n")
    results = {}
    for name, flags in {"trivet --offline": ["--offline"], "trivet": []}.items():
        items = json.loads(run([*TRIVET, *flags, scratch / "labelled"], environment))["imports"]
        by_module = {item["module"]: item for item in items}
        results[name] = {}
        for row in rows:
            item = by_module[row["import_path"]]
            outcome = judge(row, list(filter(None, [item["distribution"]])))
            misfiled = (item["status"] == "stdlib") != (row["accepted"] == "STDLIB") or item["status"] == "local"
            results[name][row["import_path"]] = "unresolved" if misfiled and outcome == "right" else outcome
    found = json.loads(run([pipreqs, "-c", PIPREQS_ONE_BY_ONE, scratch / "labelled", index.url], environment))
    results["pipreqs"] = {row["import_path"]: judge(row, found[f"use of {row['import_path']}"]) for row in rows}
    for name, outcomes in results.items():
        counts = Counter(outcomes.values())
        print(f"{name:17} {counts['right'] / len(rows):6.1%} of {len(rows)}  {dict(counts)}")


def make_project(folder, size, rows):
    """Real modules of 2 to 10 kB from the standard library, each with three third-party imports added."""
    generator = random.Random(0)
    library = Path(sysconfig.get_path("stdlib"))
    paths = [
        p for p in sorted(library.rglob("*.py")) if "site-packages" not in p.parts and 2e3 < p.stat().st_size < 1e4
    ]
    generator.shuffle(paths)
    sources = (path.read_bytes() for path in paths)
    bodies = cycle(text for source in sources if source.isascii() and parse(text := source.decode()))
    real = [row["import_path"] for row in rows if row["accepted"] not in ("STDLIB", "NONE")]
    invented = [row["import_path"] for row in rows if row["accepted"] == "NONE"]
    modules = cycle(generator.sample(real, PACKAGES) + generator.sample(invented, INVENTED))
    for number in range(size):
        (package := folder / "app" / f"part_{number // 25}").mkdir(parents=True, exist_ok=True)
        head = "".join(f"import {next(modules)}\n" for _ in range(3))
        (package / f"module_{number}.py").write_text(head + next(bodies))


def speed(rows, index, pipreqs, scratch, environment, repeats):
    print("\nfiles  latency   trivet  pipreqs  ratio")
    for size in (50, 500, 5000):
        make_project(project := scratch / f"project-{size}", size, rows)
        commands = [[*TRIVET, project], [pipreqs.with_name("pipreqs"), "--print", "--pypi-server", index.url, project]]
        for index.latency in (0, 0.03):
            times = [[], []]
            for _ in range(repeats):
                for command, taken in zip(commands, times, strict=True):
                    cold = environment | {"TRIVET_CACHE_DIR": tempfile.mkdtemp(dir=scratch)}
                    start = time.perf_counter()
                    run(command, cold)
                    taken.append(time.perf_counter() - start)
            ours, theirs = map(statistics.median, times)
            print(f"{size:5}  {index.latency * 1000:4.0f} ms  {ours:5.2f} s  {theirs:5.2f} s  {theirs / ours:5.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("pipreqs", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with arguments.labelled.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    with MockIndex() as index, tempfile.TemporaryDirectory() as scratch:
        stock(index, rows)
        # Both tools get bytecode, as they have once installed, and neither gets web search.
        own = {"TRIVET_CACHE_DIR": f"{scratch}/cache", "PYTHONPYCACHEPREFIX": f"{scratch}/bytecode"}
        environment = os.environ | index.environment | own | {"PYTHONDONTWRITEBYTECODE": "", "TRIVET_SEARCH": "false"}
        accuracy(rows, index, arguments.pipreqs, Path(scratch), environment)
        speed(rows, index, arguments.pipreqs, Path(scratch), environment, arguments.repeats)


if __name__ == "__main__":
    main()
