import random
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import PrivateAttr

from pipeline.core import Dataset, Mode, Setting, Sizes
from pipeline.learners._base import (
    NONZEROS_PER_TERM,
    Cost,
    EncoderLearner,
    TwoClassLearner,
    Workload,
)
from pipeline.learners._classifier import EncoderClassifier
from pipeline.learners._gpu_use import GpuUse, GpuWork

_OPEN_SIZES = Sizes(n_heads=256, n_copies=24, n_layers=96, max_nonzeros=2000, d_ff=256)
_USUAL_TERMS = 6  # times the cube root of n: about as costly as a search that is not made to fill its sizes


class Grow(TwoClassLearner, EncoderLearner):
    kind: Literal["grow"] = "grow"

    _penalty_scale: float = PrivateAttr(1.0)  # a trial's, and so no key of the learner

    chooses_sizes: ClassVar[bool] = True
    open_penalties: ClassVar[tuple[float, ...]] = (0.6, 0.35)
    meaning_of_h: ClassVar[str] = "Under grow, h has the proof's meaning by construction."

    def with_setting(self, setting: Setting) -> Self:
        learner = self.model_copy()
        learner._penalty_scale = setting.penalty or 1.0
        return learner

    def describe(self) -> str:
        return (
            "grow: stages of hinge products, compiled into encoder weights, with no early stopping. h is the number of "
            "terms in a stage, so it has the proof's meaning by construction."
        )

    def deviations(self) -> Iterator[str]:
        yield from super().deviations()
        yield "Terms become weights by an exact construction that takes fewer nonzeros and layers than the lemmas do."

    def _fit_two_classes(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> EncoderClassifier:
        """Keep the terms that outweigh their penalty. To use the sizes up, go on until they admit no further term."""
        # Imported late: a config names its learner, and checking a config should not wait for Numba.
        from pipeline.learners._grow._averaging import best_average
        from pipeline.learners._grow._budget import SizeBudget
        from pipeline.learners._grow._finish import in_hinges
        from pipeline.learners._grow._sample import Sample
        from pipeline.learners._grow._search import StructureSearch
        from pipeline.learners._grow._threads import fitting_threads
        from pipeline.splines import allowed_threads, compile_weights, footprint

        given = sizes._asdict() if mode is Mode.use_up else sizes.given
        budget = SizeBudget(limits := _OPEN_SIZES._replace(**given))
        with fitting_threads(allowed_threads()) as threads:
            sample = Sample.of(data, np.random.default_rng(seed), device, threads)
            sample = replace(sample, penalty_scale=self._penalty_scale)
            search = StructureSearch(sample, budget, random.Random(seed))
            fit = search.best_penalized_fit()
            if mode is Mode.use_up:
                model = search.filled(fit).model
            else:
                model, budget = best_average(fit, search, is_h_open="n_heads" not in given)
            model = in_hinges(model, sample, budget)
        used, note = footprint(model), ""
        if not model.n_terms:
            is_full = limits.max_nonzeros <= used.max_nonzeros
            reason = f"L_n = {limits.max_nonzeros} is too small for any term" if is_full else "no term is worth adding"
            note = f"constant classifier: {reason}"
        return EncoderClassifier(compile_weights(model, used._replace(**given)), used.n_heads, note, device)

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        """A card takes only the largest matrix products, which are a small part of a fit."""
        return GpuUse(GpuWork.nothing)

    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """A round scans the rows, sums their Gram matrix and solves that."""
        n_samples, stages = workload.n_samples, min(sizes.n_copies, sizes.n_layers)
        terms = min(sizes.n_heads * stages, sizes.max_nonzeros / NONZEROS_PER_TERM)
        if mode is Mode.at_most:
            terms = min(terms, _USUAL_TERMS * n_samples ** (1 / 3))
        per_row = 6e-7 * workload.n_inputs + 1.1e-6 * terms + 2e-9 * terms**2
        seconds = 0.04 + 2.7e-3 * terms + 3.7e-8 * terms**3 + n_samples * per_row
        derivatives = min(6e-8 * n_samples * terms, 0.4)  # beyond that they are computed again, not kept
        return Cost(seconds, derivatives + 3e-7 * terms**2)
