"""The table against installed packages, whose own RECORD files are the truth. Nothing is asked of an index.

python -m benchmarks.imports_installed SITE_PACKAGES...
"""

import sys
from collections import defaultdict
from importlib.metadata import distributions

from packaging.utils import canonicalize_name

from validation.imports.archives import module_of
from validation.imports.scan import ANY_STDLIB
from validation.imports.table import shipped


def main():
    table = shipped()
    holders = defaultdict(set)
    for distribution in distributions(path=sys.argv[1:]):
        if (name := canonicalize_name(distribution.name)) in table.ranks:
            modules = set(filter(None, (module_of(file.as_posix()) for file in distribution.files or ())))
            # The outermost modules, which below a namespace have dotted paths.
            for module in modules:
                parts = module.split(".")
                outermost = not any(".".join(parts[:depth]) in modules for depth in range(1, len(parts)))
                public = all(part.isidentifier() and not part.startswith("_") for part in parts)
                if outermost and public and parts[0] not in ANY_STDLIB and not table.lookup(module).generic:
                    holders[module].add(name)
    outcomes = defaultdict(list)
    for module, names in sorted(holders.items()):
        choice = next(iter(table.lookup(module).providers), None)
        outcome = "right" if choice in names else "another project" if choice else "not in the table"
        outcomes[outcome].append(f"{module} ({', '.join(sorted(names))}{f', not {choice}' if choice else ''})")
    for outcome, modules in outcomes.items():
        print(f"{outcome}: {len(modules)} of {len(holders)}", *(modules if outcome != "right" else ()), sep="\n  ")


if __name__ == "__main__":
    main()
