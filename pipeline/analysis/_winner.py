"""The one model that stands for a study."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.analysis._evidence import Evidence
from pipeline.core import InputError
from pipeline.study import Study, StudyFolder
from pipeline.trial import TrialResult


def winning_trial(study: Study, results: Sequence[TrialResult]) -> TrialResult | None:
    """Of the best setting's refits at the largest n that has any, the one with the least validation Brier score.

    Folders of formats 1 and 2 lack that score, and give their first seed.
    """
    for n_samples in reversed(study.sample_sizes):
        if refits := Evidence(study, results, n_samples).refits:
            return min(refits, key=lambda trial: trial.validation_brier or 0)
    return None


def winning_model(folder: StudyFolder) -> Path:
    """The file of `winning_trial`."""
    study = folder.read_study()
    if study.config.learner.kind == "spline":
        raise InputError(f"{folder.path} holds a study of the spline, which saves no model; choose another learner")
    if not (trial := winning_trial(study, folder.read_results())):
        raise InputError(
            f"{folder.path} has no model yet; finish its study: hardmax run {folder.config} --out {folder.path}"
        )
    if not (path := folder.model(trial.key)).is_file():
        raise InputError(f"{path} is missing; restore it, or name another file of {folder.models}")
    return path
