import math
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
from pipeline.learners._gpu_use import GpuUse
from pipeline.learners._grow._backend import ROWS_AT_ONCE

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
        """A card takes the passes over the rows. Launching their operations takes the host as long as all the rest."""
        terms = _expected_terms(workload, sizes, mode)
        return GpuUse.of_sample(workload.n_samples, 2 * _between_passes(terms), _per_row(workload, terms))

    def parallel_share(self, workload: Workload, sizes: Sizes, mode: Mode) -> float:
        """The passes over the rows, less one batch and the time with the GIL. benchmarks/threads.py checks it."""
        terms = _expected_terms(workload, sizes, mode)
        passes, n_batches = workload.n_samples * _per_row(workload, terms), math.ceil(workload.n_samples / ROWS_AT_ONCE)
        with_the_gil = 6 / (terms + 16)
        return passes / (passes + _between_passes(terms)) * (1 - 1 / n_batches) * (1 - with_the_gil)

    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """A round scans the rows, sums their Gram matrix and solves that."""
        n_samples, terms = workload.n_samples, _expected_terms(workload, sizes, mode)
        seconds = 0.04 + 2.7e-3 * terms + 3.7e-8 * terms**3 + n_samples * _per_row(workload, terms)
        derivatives = min(6e-8 * n_samples * terms, 0.4)  # beyond that they are computed again, not kept
        return Cost(seconds, derivatives + 3e-7 * terms**2)


def _expected_terms(workload: Workload, sizes: Sizes, mode: Mode) -> float:
    terms = min(sizes.n_heads * min(sizes.n_copies, sizes.n_layers), sizes.max_nonzeros / NONZEROS_PER_TERM)
    return min(terms, _USUAL_TERMS * workload.n_samples ** (1 / 3)) if mode is Mode.at_most else terms


def _per_row(workload: Workload, terms: float) -> float:
    """Seconds on one core, over all passes of a fit."""
    return 6e-7 * workload.n_inputs + 1.1e-6 * terms + 2e-9 * terms**2


def _between_passes(terms: float) -> float:
    """The seconds in which a fit of many rows proposes terms, checks its budget and solves its equations."""
    return 0.4 + 0.011 * terms + 3.7e-8 * terms**3
