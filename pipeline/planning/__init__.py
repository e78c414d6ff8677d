"""Private. What a study will run and cost, before any trial. docs/theory.md describes it."""

from pipeline.planning._forecast import Bottleneck, Forecast
from pipeline.planning._plan import Plan, SizePlan, plan
from pipeline.planning._power import LEAST_OPTIMUM, LEAST_SIGNAL, Pilot, Power, Weakness

__all__ = [
    "LEAST_OPTIMUM",
    "LEAST_SIGNAL",
    "Bottleneck",
    "Forecast",
    "Pilot",
    "Plan",
    "Power",
    "SizePlan",
    "Weakness",
    "plan",
]
