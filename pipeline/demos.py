"""The recorded runs that come with Trivet."""

from enum import StrEnum
from pathlib import Path

RECORDINGS = Path(__file__).parent / "recordings"


class Demo(StrEnum):
    CALCULATOR = "calculator"
    FORECAST = "forecast"
    SEARCH_SERVER = "search-server"
