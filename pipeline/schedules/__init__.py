"""Work that is done at set times, with nobody watching."""

from pipeline.schedules.scheduler import keep_time

__all__ = ["keep_time"]
