import os
from datetime import datetime
from pathlib import Path

import pytest

from pipeline.schedules.schedule import Schedule
from pipeline.schedules.scheduler import Scheduler
from pipeline.schedules.store import Store
from pipeline.schedules.timing import Timing
from pipeline.settings import Settings


class World:
    """A clock that moves only when told to. Each tick is a new scheduler's, as after a restart."""

    def __init__(self):
        self.set("2027-01-04 12:00Z")
        self.settings, self.told, self.store = Settings(), [], Store()

    def set(self, moment):
        self.now = datetime.fromisoformat(moment).timestamp()

    def add(self, name="beat", when="1h", **fields):
        """By default a heartbeat with nothing to check, which needs neither a model nor an engine."""
        if "kind" not in fields:
            Path("empty.md").touch()
            fields |= {"kind": "heartbeat", "text": "empty.md"}
        timing = Timing.of(when, "Europe/Berlin", self.now)
        return self.store.add(Schedule.of(Path(), name=name, timing=timing, **fields))

    def scheduler(self):
        return Scheduler(self.settings, self.told.append, lambda: self.now)

    async def tick(self, minutes_later=0):
        self.now += minutes_later * 60
        return await self.scheduler().tick()


@pytest.fixture
def world(clean_slate):
    for name in [name for name in os.environ if name.startswith("TELEGRAM_")]:
        del os.environ[name]
    return World()
