"""When a schedule is due. Moments are seconds since the epoch, which daylight saving does not touch."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import BaseModel
from tzlocal import get_localzone_name

from pipeline.errors import BadInput

_INTERVAL = re.compile(r"(?:every )?([1-9][0-9]{0,3}) ?([mhd])")
_SECONDS = {"m": 60, "h": 3600, "d": 86400}
_FORMS = "Give an interval such as 30m, 6h or 1d, or the five fields of cron, such as '0 3 * * *'."


class Timing(BaseModel, frozen=True):
    when: str
    zone: str
    since: int  # intervals count from here, so that late starts do not add up

    @classmethod
    def of(cls, when: str, zone: str | None, now: float) -> "Timing":
        """Without a `zone`, this machine's."""
        when = " ".join(when.lower().split())
        if interval := _INTERVAL.fullmatch(when):
            when = f"every {interval[1]}{interval[2]}"
        elif len(when.split()) != 5:
            raise BadInput(f"{when!r} is not a time. {_FORMS}")
        timing = cls(when=when, zone=_known(zone), since=int(now))
        try:
            timing.after(now)
        except CronSimError as error:
            raise BadInput(f"{when!r} is not a time: {str(error).lower()}. {_FORMS}") from None
        except StopIteration:
            raise BadInput(f"{when!r} never comes. {_FORMS}") from None
        return timing

    def after(self, moment: float) -> float:
        """The next time, however many were missed before `moment`."""
        if interval := _INTERVAL.fullmatch(self.when):
            seconds = int(interval[1]) * _SECONDS[interval[2]]
            return self.since + ((moment - self.since) // seconds + 1) * seconds
        times = (each.timestamp() for each in CronSim(self.when, datetime.fromtimestamp(moment, ZoneInfo(self.zone))))
        # In an hour that is repeated, cronsim answers with the time's first occurrence, which is past.
        return next(time for time in times if time > moment)

    def show(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, ZoneInfo(self.zone)):%Y-%m-%d %H:%M %Z}"


def _known(zone: str | None) -> str:
    try:
        return ZoneInfo(zone or get_localzone_name() or "").key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        problem = f"There is no time zone {zone!r}" if zone else "This machine's time zone has no name"
        raise BadInput(f"{problem}. Pass one such as --zone Europe/Berlin.") from None
