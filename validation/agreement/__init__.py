"""Independent solutions as evidence about each other and about their tests."""

from validation.agreement.behaviour import Probe
from validation.agreement.probing import probe
from validation.agreement.ranking import Standing, pick, suspects
from validation.agreement.selection import Disagreement, disagreements

__all__ = ["Disagreement", "Probe", "Standing", "disagreements", "pick", "probe", "suspects"]
