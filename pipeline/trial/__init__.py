"""Private. One trial: a specification in, a plain record out. It needs no Ray and writes nothing."""

from pipeline.trial._diagnostics import Calibration, auc, balanced_accuracy, confusion
from pipeline.trial._hardware import LostDevice, claim_device, thread_settings
from pipeline.trial._pruning import Curve, Point, cutoffs_set_by
from pipeline.trial._records import ERROR_RATES, Finished, Measure, Phase, TrialResult, TrialSpec, mean_of, on_seeds
from pipeline.trial._risks import risks, row_losses
from pipeline.trial._runner import INSTALL_ADVICE, TrialRunner, data_seed, learner_seed

__all__ = [
    "ERROR_RATES",
    "INSTALL_ADVICE",
    "Calibration",
    "Curve",
    "Finished",
    "LostDevice",
    "Measure",
    "Phase",
    "Point",
    "TrialResult",
    "TrialRunner",
    "TrialSpec",
    "auc",
    "balanced_accuracy",
    "claim_device",
    "confusion",
    "cutoffs_set_by",
    "data_seed",
    "learner_seed",
    "mean_of",
    "on_seeds",
    "risks",
    "row_losses",
    "thread_settings",
]
