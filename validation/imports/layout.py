"""Which modules are a project's own, and which of its files are tests."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from validation.imports.archives import module_of
from validation.imports.scan import Import

_TEST = re.compile(r"(^|/)(tests?/|(test_[^/]*|[^/]*_test|tests|conftest)\.py$)")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


class Layout:
    def __init__(self, paths: Iterable[str], local: Collection[str] = ()) -> None:
        self._local = frozenset(local)
        self._files: dict[str, str] = {}
        """A file by its import path from the project's root, with slashes for dots."""
        self._named: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            folder, _, name = path.rpartition("/")
            if stem := module_of(name.replace(".pyx", ".py")) or (name == "__init__.py" and "."):
                key = folder if stem == "." else f"{folder}/{stem}".lstrip("/")
                self._files[key] = path
                for part in key.split("/"):
                    self._named[part].add(path)

    def owns(self, found: Import) -> bool:
        """Whether Python would find this import in the project."""
        return not found.top or found.top in self._local or next(self.loads(found), None) is not None

    def mentions(self, top: str) -> set[str]:
        """The files that a change to sys.path could make importable under this name."""
        return self._named.get(top, set())

    def loads(self, found: Import) -> Iterator[str]:
        """The project's files that this import runs."""
        module = found.module.lstrip(".")
        level = len(found.module) - len(module)
        parts = module.split(".") if module else []
        targets = [parts[:depth] for depth in range(not level, len(parts) + 1)] + [[*parts, n] for n in found.names]
        for root in [found.path.split("/")[:-level]] if level else self._roots(found.path):
            for target in targets:
                # tests/yaml.py that says `import yaml` means the real one.
                if (file := self._files.get("/".join(root + target))) and (file != found.path or len(parts) > 1):
                    yield file

    def _roots(self, path: str) -> Iterator[list[str]]:
        """What may be on sys.path when a file runs: the root, src, and each folder above it that is no package."""
        yield from ([], ["src"])
        folders = path.split("/")[:-1]
        for depth in range(1, len(folders) + 1):
            if "/".join(folders[:depth]) in self._files:
                break
            yield folders[:depth]
