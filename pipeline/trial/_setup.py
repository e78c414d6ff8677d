import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from pipeline.core import Dataset, Scaling, Sizes, derive_seed
from pipeline.data import Source
from pipeline.fit import Classifier, Learner, Milestone
from pipeline.trial._curve import Curve, Watch
from pipeline.trial._records import TrialResult, TrialSpec
from pipeline.trial._risks import risks

_LONGEST_NOTE = 500
_CURVE_SAMPLES = 2000  # all of the validation data at every point would cost about as much as the training

# Room for products and for further stages, so that a learner reaches all of its kernels.
_REHEARSAL = TrialSpec("search", 100, Sizes(n_heads=8, n_copies=3, n_layers=8, max_nonzeros=128, d_ff=8))

_Judge = Callable[[Milestone, Dataset], bool]
"""Says from validation data whether a fit should go on."""


class Finished(NamedTuple):
    result: TrialResult
    model: bytes | None = None  # its file; search trials keep none


class _Fitted(NamedTuple):
    classifier: Classifier
    scaling: Scaling | None
    losses: dict[str, float]


@dataclass(frozen=True)
class Setup:
    """What all trials of a study share."""

    source: Source
    learner: Learner
    seed: int
    repeats: int
    scaled: bool
    device: str = "cpu"

    def run(self, spec: TrialSpec, on_curve: Callable[[Curve], None] = lambda curve: None) -> Finished:
        """Never raises: a trial that does is a failed trial. `on_curve` sees the learning curve as it grows."""
        start, watch, model = time.perf_counter(), Watch(spec.bars, on_curve), None
        try:
            fits = self._search_fits(spec, watch) if spec.phase == "search" else [self._fresh_fit(spec, watch)]
            if spec.phase != "search":
                model = fits[0].classifier.serialize(fits[0].scaling, self.source.facts.names)
            fields = _figures(fits)
            if watch.stopped:
                fields |= {"status": "stopped", "note": f"at step {watch.curve[-1].step} of {watch.curve[-1].n_steps}"}
        except Exception as error:
            fields = {"status": "failed", "note": " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_NOTE]}
        seconds = time.perf_counter() - start
        return Finished(TrialResult.of(spec, seconds=seconds, device=self.device, curve=watch.curve, **fields), model)

    def warm_up(self) -> None:
        """Load the kernels of the learner and of the engine, so that no trial's time includes that."""
        with suppress(Exception):  # the trials will report it
            self._fit(_REHEARSAL, 0, self.source.validation(0), judge=lambda milestone, validation: False)

    def _search_fits(self, spec: TrialSpec, watch: Watch) -> list[_Fitted]:
        """The first data set has the curve, and decides whether the trial goes on to the others."""
        first, *others = (derive_seed(self.seed, "search", repeat) for repeat in range(self.repeats))
        fits = [self._fit(spec, first, self.source.validation(first), watch.admits)]
        return fits + [self._fit(spec, draw, self.source.validation(draw)) for draw in others if not watch.stopped]

    def _fresh_fit(self, spec: TrialSpec, watch: Watch) -> _Fitted:
        """The only use of the test data. A winner and the theorem's setting get the same draws."""
        assert spec.seed is not None
        return self._fit(spec, derive_seed(self.seed, "fresh", spec.seed), self.source.test(), watch.admits)

    def _fit(self, spec: TrialSpec, draw: int, held_out: Dataset, judge: _Judge | None = None) -> _Fitted:
        training = self.source.training(spec.n_samples, draw)
        scaling = Scaling.fit(training.x) if self.scaled else None
        training, held_out = _scaled(training, scaling), _scaled(held_out, scaling)

        @cache
        def validation() -> Dataset:
            data = self.source.validation(draw)
            return _scaled(data.take(np.arange(min(len(data), _CURVE_SAMPLES))), scaling)

        classifier = _at_rate(self.learner, spec.learning_rate).fit(
            Dataset(training.x, training.y),
            spec.sizes,
            derive_seed(draw, "learner"),
            device=self.device,
            monitor=(lambda milestone: judge(milestone, validation())) if judge else None,
        )
        losses = risks(classifier.regress(held_out.x), held_out)
        losses["train_mse"] = float(np.mean((classifier.regress(training.x) - training.y) ** 2))
        return _Fitted(classifier, scaling, losses)


def _at_rate(learner: Learner, learning_rate: float | None) -> Learner:
    if learning_rate is None:
        return learner
    assert isinstance(learner, BaseModel)
    return learner.model_validate(dict(learner) | {"learning_rate": learning_rate})


def _scaled(data: Dataset, scaling: Scaling | None) -> Dataset:
    return replace(data, x=scaling(data.x)) if scaling else data


def _figures(fits: list[_Fitted]) -> dict[str, Any]:
    losses = {name: fmean(fit.losses[name] for fit in fits) for name in fits[0].losses}
    if "squared_l2" in losses:
        losses["root_l2"] = math.sqrt(losses.pop("squared_l2"))
    return {
        "status": "complete",
        "nnz": max(fit.classifier.nnz for fit in fits),
        "h_used": max(fit.classifier.heads_used for fit in fits),
        "note": fits[-1].classifier.note,
        **losses,
    }
