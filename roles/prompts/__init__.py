"""Everything that the roles are told, as Markdown templates."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined


def prompt(name: str, /, **values: object) -> str:
    return _templates().get_template(f"{name}.md").render(values).strip()


@cache
def _templates() -> Environment:
    loader = PackageLoader("roles", "prompts")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
