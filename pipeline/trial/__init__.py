"""Private. One trial: a specification in, a plain record out. It needs no Ray and writes nothing."""

from pipeline.trial._curve import Curve, Point, bars_set_by
from pipeline.trial._hardware import claim_device, thread_settings
from pipeline.trial._records import Phase, TrialResult, TrialSpec
from pipeline.trial._risks import confusion
from pipeline.trial._setup import Finished, Setup, data_seed

__all__ = [
    "Curve",
    "Finished",
    "Phase",
    "Point",
    "Setup",
    "TrialResult",
    "TrialSpec",
    "bars_set_by",
    "claim_device",
    "confusion",
    "data_seed",
    "thread_settings",
]
