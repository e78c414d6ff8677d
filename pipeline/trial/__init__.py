"""Private. One trial: a specification in, a plain record out. It needs no Ray and writes nothing."""

from pipeline.trial._hardware import claim_device, thread_settings
from pipeline.trial._pruning import Curve, Point, cutoffs_set_by
from pipeline.trial._records import Phase, TrialResult, TrialSpec
from pipeline.trial._risks import confusion
from pipeline.trial._runner import Finished, TrialRunner, data_seed

__all__ = [
    "Curve",
    "Finished",
    "Phase",
    "Point",
    "TrialResult",
    "TrialRunner",
    "TrialSpec",
    "claim_device",
    "confusion",
    "cutoffs_set_by",
    "data_seed",
    "thread_settings",
]
