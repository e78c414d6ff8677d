"""Private. One trial: a specification in, a plain record out. It needs no Ray and has no side effects."""

from pipeline.trial._records import Phase, TrialResult, TrialSpec
from pipeline.trial._setup import Finished, Setup

__all__ = ["Finished", "Phase", "Setup", "TrialResult", "TrialSpec"]
