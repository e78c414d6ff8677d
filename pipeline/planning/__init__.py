"""Private. What a study will run and cost, before any trial. docs/theory.md describes it."""

from pipeline.planning._forecast import Bottleneck, Forecast
from pipeline.planning._plan import Plan, SizePlan, plan

__all__ = ["Bottleneck", "Forecast", "Plan", "SizePlan", "plan"]
