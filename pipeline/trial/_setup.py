import math
import time
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pipeline.core import Dataset, Scaling, Sizes, derive_seed
from pipeline.data import Source
from pipeline.fit import Classifier, Learner
from pipeline.trial._records import TrialResult, TrialSpec
from pipeline.trial._risks import risks

_LONGEST_NOTE = 500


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

    def run(self, spec: TrialSpec) -> Finished:
        """Never raises: a trial that does is a failed trial."""
        start = time.perf_counter()
        try:
            fits = self._search_fits(spec) if spec.phase == "search" else [self._fresh_fit(spec)]
            last = fits[-1]
            model = last.classifier.serialize(last.scaling, self.source.facts.names) if spec.phase != "search" else None
        except Exception as error:
            note = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_NOTE]
            return Finished(TrialResult.of(spec, status="failed", note=note, seconds=time.perf_counter() - start))
        losses = {name: fmean(fit.losses[name] for fit in fits) for name in last.losses}
        if "squared_l2" in losses:
            losses["root_l2"] = math.sqrt(losses.pop("squared_l2"))
        result = TrialResult.of(
            spec,
            status="complete",
            nnz=max(fit.classifier.nnz for fit in fits),
            h_used=max(fit.classifier.heads_used for fit in fits),
            note=last.classifier.note,
            seconds=time.perf_counter() - start,
            **losses,
        )
        return Finished(result, model)

    def warm_up(self) -> None:
        """Load the engine, so that no trial's time includes it."""
        self.run(TrialSpec("search", 10, Sizes(1, 1, 1, 1, 1)))

    def _search_fits(self, spec: TrialSpec) -> list[_Fitted]:
        draws = [derive_seed(self.seed, "search", repeat) for repeat in range(self.repeats)]
        return [self._fit(spec, draw, self.source.validation(draw)) for draw in draws]

    def _fresh_fit(self, spec: TrialSpec) -> _Fitted:
        """The only use of the test data. A winner and the theorem's setting get the same draws."""
        assert spec.seed is not None
        return self._fit(spec, derive_seed(self.seed, "fresh", spec.seed), self.source.test())

    def _fit(self, spec: TrialSpec, draw: int, held_out: Dataset) -> _Fitted:
        training = self.source.training(spec.n_samples, draw)
        if scaling := Scaling.fit(training.x) if self.scaled else None:
            training, held_out = (replace(data, x=scaling(data.x)) for data in (training, held_out))
        classifier = self.learner.fit(Dataset(training.x, training.y), spec.sizes, derive_seed(draw, "learner"))
        losses = risks(classifier.regress(held_out.x), held_out)
        losses["train_mse"] = float(np.mean((classifier.regress(training.x) - training.y) ** 2))
        return _Fitted(classifier, scaling, losses)
