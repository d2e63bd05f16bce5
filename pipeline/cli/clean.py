"""`trivet clean`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pipeline.cleaning.files import Item

DAY = 24 * 3600


def clean(
    days: Annotated[
        int, typer.Option(metavar="N", min=0, max=36500, help="Keep what was used in the last N days.")
    ] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")] = False,
    irreplaceable: Annotated[
        bool,
        typer.Option(
            "--irreplaceable",
            help="Also runs that hold a project's only copy, and base images that a project's README may name.",
        ),
    ] = False,
) -> None:
    """Free the space that old runs, images and caches take."""
    import time

    from pipeline.cli.outcome import expected_errors, wait_for

    with expected_errors(as_json=False):
        wait_for(_clean(time.time() - days * DAY, irreplaceable, dry_run))


async def _clean(before: float, irreplaceable: bool, dry_run: bool) -> None:
    """The images come last, so that the rest is done even if there is no engine."""
    from pipeline.cleaning.caches import clean_caches
    from pipeline.cleaning.files import Item
    from pipeline.cleaning.runs import clean_runs
    from sandbox.engine import Engine, alone
    from sandbox.pruning import prune
    from sandbox.threads import in_thread

    def freed(what: str, items: Sequence[Item]) -> None:
        typer.echo(f"{what:8}{'would remove' if dry_run else 'removed'} {_amount(items)}")
        for item in items if dry_run else ():
            typer.echo(f"{'':10}{item.name}")

    def kept(items: Sequence[Item], why: str) -> None:
        if items:
            typer.echo(f"{'':8}kept {_amount(items)} that {why}; --irreplaceable removes these too")

    runs = await in_thread(clean_runs, before, only_copies_too=irreplaceable, dry_run=dry_run)
    freed("Runs:", runs.removed)
    kept(runs.only_copies, "may hold a project's only copy")

    async with alone() as is_alone:
        if is_alone:
            freed("Cache:", await in_thread(list, clean_caches(before, dry_run=dry_run)))
        else:
            typer.echo("Cache:  left alone, since another Trivet is at work")

    async with Engine.connect() as engine:
        images = await prune(engine, before, named_too=irreplaceable, dry_run=dry_run)
    freed("Images:", [Item(image.tag, image.size) for image in images.removed])
    kept([Item(image.tag, image.size) for image in images.named], "a project's README may name")


def _amount(items: "Sequence[Item]") -> str:
    from rich.filesize import decimal

    return f"{len(items):,} ({decimal(sum(item.size for item in items))})" if items else "nothing"
