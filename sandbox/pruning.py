"""Removes cached images that have gone unused."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sandbox.engine import Engine
from sandbox.ledger import Made
from sandbox.threads import in_thread

Inspected = Mapping[str, Any]


@dataclass
class Pruned:
    removed: list[Made] = field(default_factory=list)
    named: list[Made] = field(default_factory=list)  # old enough, but spared since a README may name them


async def prune(engine: Engine, before: float, *, named_too: bool, dry_run: bool) -> Pruned:
    """Those last used `before`, unless a process, a container, another tag or an image that stays needs them."""
    await engine.swept  # what a killed run left would otherwise count as a need
    tagged = await in_thread(engine.client.tagged)
    started = await in_thread(engine.client.images_of_containers)
    pruned = Pruned()
    old: list[Made] = []
    for image, used in engine.ledger.images():
        if used < before and image.tag in tagged and tagged[image.tag]["Id"] == image.id:
            (pruned.named if image.is_named and not named_too else old).append(image)
    # The newest first, so that an image comes before the one that it was built on.
    for image in sorted(old, key=lambda image: datetime.fromisoformat(tagged[image.tag]["Created"]), reverse=True):
        async with engine.exclusive(image.tag):
            if image.tag in engine.ledger.in_use() or image.id in started or _is_needed(image, tagged, old):
                old.remove(image)
                continue
            if not dry_run:
                await in_thread(engine.client.remove_layers, image.tag, image.on)
                engine.ledger.forget(image.tag)
            pruned.removed.append(image)
    return pruned


def _is_needed(image: Made, tagged: Mapping[str, Inspected], going: Collection[Made]) -> bool:
    """By layers, since not every builder records an image's parent."""
    own, tags = _layers(tagged[image.tag]), {each.tag for each in going}
    staying = (other for tag, other in tagged.items() if tag not in tags and other["Id"] != image.on)
    return any(_layers(other)[: len(own)] == own for other in staying)


def _layers(image: Inspected) -> list[str]:
    return list(image["RootFS"].get("Layers") or ())
