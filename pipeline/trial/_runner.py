import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from pipeline.baselines import fit_baseline, most_test_samples
from pipeline.core import Dataset, Setting, Sizes, derive_seed
from pipeline.data import Source, TableSource, TextSource
from pipeline.files import Layout
from pipeline.learners import Classifier, Dense, Learner, Milestone, TextLearner
from pipeline.model import Model, Preprocessor
from pipeline.tasks import Task
from pipeline.trial._learning import learn
from pipeline.trial._pruning import Curve, Pruner
from pipeline.trial._records import TrialResult, TrialSpec
from pipeline.trial._risks import brier_blocks, confusion, risks, squared_error

_LONGEST_NOTE = 500
_CURVE_SAMPLES = 2000  # all of the validation data at every point would cost about as much as the training

# Room for products and for further stages, so that a learner reaches all of its kernels.
_REHEARSAL = TrialSpec("search", 100, Sizes(n_heads=8, n_copies=3, n_layers=8, max_nonzeros=128, d_ff=8))
_SMALLEST = Sizes(1, 1, 1, 1, 1)  # for dense weights, whose number no limit has checked yet

_Judge = Callable[[Milestone, Dataset], bool]
"""Says from validation data whether a fit should go on."""


class Finished(NamedTuple):
    result: TrialResult
    model: bytes | None = None  # its file; only an encoder that was scored on the test data keeps one


class _Fitted(NamedTuple):
    classifier: Classifier
    preprocessor: Preprocessor | None
    losses: dict[str, float]
    of_test_rows: dict[str, Any]  # what a report on real data needs of them, beyond the means


@dataclass(frozen=True)
class TrialRunner:
    """What all trials of a study share."""

    task: Task
    source: Source
    learner: Learner
    seed: int
    repeats: int
    device: str = "cpu"
    node: str = ""

    def run(self, spec: TrialSpec, on_curve: Callable[[Curve], None] = lambda curve: None) -> Finished:
        """A trial that raises has failed, unless this machine lacks a module. `on_curve` sees the curve as it grows."""
        if spec.refusal:
            return Finished(TrialResult.skipped(spec, self.device))
        start, pruner, model = time.perf_counter(), Pruner(spec.cutoffs, on_curve), None
        try:
            fits = self._fits(spec, pruner)
            encoders, preprocessor = fits[0].classifier.encoders, fits[0].preprocessor
            if spec.is_fresh and not spec.baseline and encoders and preprocessor:
                model = Model(encoders, preprocessor, self.source.facts.classes).serialize()
            fields = _figures(fits)
            if spec.baseline:
                fields |= {"h": max(1, fields["h_used"]), "L_n": max(1, fields["nnz"])}
            if pruner.stopped:
                fields |= {
                    "status": "stopped",
                    "note": f"at step {pruner.curve[-1].step} of {pruner.curve[-1].n_steps}",
                }
        except ImportError:
            raise
        except Exception as error:
            fields = {"status": "failed", "note": " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_NOTE]}
        fields |= {"seconds": time.perf_counter() - start, "device": self.device, "node": self.node}
        return Finished(TrialResult.of(spec, curve=pruner.curve, **fields), model)

    def warm_up(self) -> None:
        """Load the kernels of the learner and of the engine, so that no trial's time includes that."""
        if isinstance(self.learner, TextLearner):  # it has none
            return
        spec = replace(_REHEARSAL, sizes=_SMALLEST) if isinstance(self.learner, Dense) else _REHEARSAL
        with suppress(Exception):  # the trials will report it
            self._fit(spec, 0, judge=lambda milestone, validation: False)

    def _fits(self, spec: TrialSpec, pruner: Pruner) -> list[_Fitted]:
        """A search trial's first data set has the curve, and decides whether it goes on to the others."""
        first, *others = range(self.repeats) if spec.seed is None else [spec.seed]
        fits = [self._fit(spec, first, pruner.admits)]
        return fits + [self._fit(spec, replicate) for replicate in others if not pruner.stopped]

    def _fit(self, spec: TrialSpec, replicate: int, judge: _Judge | None = None) -> _Fitted:
        source, draw = self.source.at(spec.n_samples, replicate), data_seed(self.seed, spec, replicate)
        training = source.training(spec.n_samples, draw)
        preprocessor, prepared = _preprocessor(source, training)
        training, validation = prepared(training), prepared(source.validation(draw))
        labelled, glimpse = replace(training, posterior=None), _head(validation, _CURVE_SAMPLES)
        if spec.baseline:
            classifier = fit_baseline(spec.baseline, self.task, self.source.facts, labelled, validation, replicate)
        else:
            classifier = learn(
                _as_set(self.learner, spec.setting),
                labelled,
                spec.sizes,
                derive_seed(draw, "learner"),
                device=self.device,
                monitor=(lambda milestone: judge(milestone, glimpse)) if judge else None,
            )
        most = most_test_samples(spec.baseline) if spec.baseline else None
        # The only use of the test data.
        held_out = prepared(_head(source.test(), most)) if spec.is_fresh else validation
        f = classifier.decision_function(held_out.x)
        losses = risks(f, held_out)
        if not spec.baseline:
            on_validation = risks(classifier.decision_function(validation.x), validation) if spec.is_fresh else losses
            losses = losses | _of_training(classifier, training) | {"validation_brier": on_validation["brier"]}
        of_test_rows: dict[str, Any] = {}
        if spec.is_fresh and held_out.posterior is None:
            of_test_rows = {"brier_blocks": brier_blocks(f, held_out), "confusion": confusion(f, held_out)}
        return _Fitted(classifier, preprocessor, losses, of_test_rows)


def data_seed(seed: int, spec: TrialSpec, replicate: int) -> int:
    """The best setting, the theorem's and the baselines get the same draws, on which nothing was chosen."""
    return derive_seed(seed, "fresh" if spec.is_fresh else spec.phase, replicate)


def _of_training(classifier: Classifier, training: Dataset) -> dict[str, float]:
    mse = squared_error(classifier.decision_function(training.x), training)
    figures = {"train_mse": mse}
    if training.posterior is not None:
        figures["train_mse_gap"] = mse - float(np.mean((training.posterior - training.y) ** 2))
    return figures


def _head(data: Dataset, most: int | None) -> Dataset:
    return data.take(np.arange(most)) if most and most < len(data) else data


def _as_set(learner: Learner, setting: Setting) -> Learner:
    if not setting.rates:
        return learner
    assert isinstance(learner, BaseModel)
    learner = learner.model_validate(dict(learner) | setting.rates)
    return learner.of_variant(setting.variant) if isinstance(learner, Dense) and setting.variant else learner


def _preprocessor(source: Source, training: Dataset) -> tuple[Preprocessor | None, Callable[[Dataset], Dataset]]:
    """What the model keeps, and its use on the source's data. A synthetic task's inputs are taken as they are."""
    if isinstance(source, TextSource) and not source.embedder:  # the learner reads the texts themselves
        return None, lambda data: data
    if not isinstance(source, TableSource):
        _, seq_len, d_token = training.x.shape
        return Preprocessor(Layout(seq_len, d_token), np.zeros((seq_len, d_token)), (), None), lambda data: data
    preprocessor = Preprocessor.fit(training.x, source.layout, source.embedder)
    return preprocessor, lambda data: replace(data, x=preprocessor(data.x, source.layout))


def _figures(fits: list[_Fitted]) -> dict[str, Any]:
    losses = {name: fmean(fit.losses[name] for fit in fits) for name in fits[0].losses}
    if "squared_l2" in losses:
        losses["root_l2"] = math.sqrt(losses.pop("squared_l2"))
    totals = [sum(encoder.nnz for encoder in fit.classifier.encoders) for fit in fits if fit.classifier.encoders[1:]]
    return {
        "status": "complete",
        "nnz_total": max(totals, default=None),
        "nnz": max(fit.classifier.nnz for fit in fits),
        "h_used": max(fit.classifier.heads_used for fit in fits),
        "note": fits[-1].classifier.note,
        **fits[0].of_test_rows,
        **losses,
    }
