"""The one model that stands for a study."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._test_errors import mean_test_error
from pipeline.core import PAPER, InputError
from pipeline.files import Label
from pipeline.model import Model
from pipeline.study import Study, StudyFolder
from pipeline.trial import TrialResult


class WinningModel(BaseModel):
    """Of real data, on the test rows."""

    key: str
    is_final_fit: bool
    """Whether it was fitted on all rows but the test rows. If not, it is one of the refits."""
    n_samples: int
    seed: int | None
    nnz_total: int | None
    test_error: Interval
    brier: float | None
    classes: list[Label]
    confusion: list[list[int]] | None
    """A row for each true class, and a column for each predicted one."""


def describe_winner(study: Study, results: Sequence[TrialResult]) -> WinningModel | None:
    if not (trial := winning_trial(study, results)):
        return None
    classes, counts = list(study.facts.classes), trial.confusion
    return WinningModel(
        key=trial.key,
        is_final_fit=trial.phase == "final",
        n_samples=trial.n_samples,
        seed=trial.seed,
        nnz_total=trial.nnz_total or trial.nnz,
        test_error=mean_test_error([trial], study.facts),
        brier=trial.brier,
        classes=classes,
        confusion=[list(counts[start : start + len(classes)]) for start in range(0, len(counts), len(classes))] or None,
    )


def winning_trial(study: Study, results: Sequence[TrialResult]) -> TrialResult | None:
    """The best setting's final fit. Without one, that of its refits which has the least validation Brier score.

    Folders of formats 1 and 2 lack that score, and give their first seed.
    """
    for n_samples in reversed(study.sample_sizes):
        evidence = Evidence(study, results, n_samples)
        if study.config.final_fit and (final := evidence.fresh("final", evidence.best)):
            return final[0]
        if evidence.refits:
            return min(evidence.refits, key=lambda trial: trial.validation_brier or 0)
    return None


def winning_model(folder: StudyFolder) -> Path:
    """The file of `winning_trial`."""
    study = folder.read_study()
    learner = study.config.learner
    if not learner.saves_model:
        raise InputError(
            f"{folder.path} holds a study of the {learner.kind} learner, which saves no model; choose grow"
        )
    if not (trial := winning_trial(study, folder.read_results())):
        raise InputError(
            f"{folder.path} has no model yet; finish its study: hardmax run {folder.config} --out {folder.path}"
        )
    if trial.variant not in ("", str(PAPER)):
        raise InputError(
            f"the winner of {folder.path} is the {trial.variant} variant, and only the paper's has a model file; "
            "study that one to get a model"
        )
    if not (path := folder.model(trial.key)).is_file() and not learner.is_encoder:
        raise InputError(f"the winner of {folder.path} has no file; a learner gets one by returning a SparseEncoder")
    if not path.is_file():
        raise InputError(f"{path} is missing; restore it, or name another file of {folder.models}")
    return path


def load_model(source: Path, key: str) -> Model:
    """A model's file, or a study's folder, which stands for its winner. `key` is the argument that named it."""
    if not source.exists():
        raise InputError(f"{key}: there is no {source}; give a file that `hardmax fit` wrote, or a study's folder")
    return Model.load(winning_model(StudyFolder(source)) if source.is_dir() else source)
