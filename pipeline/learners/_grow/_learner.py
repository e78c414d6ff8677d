import random
from collections.abc import Mapping
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.core import Dataset, Sizes
from pipeline.learners._classifier import EncoderClassifier, Monitor
from pipeline.schema import Schema

_OPEN_SIZES = Sizes(n_heads=256, n_copies=24, n_layers=96, max_nonzeros=2000, d_ff=256)


class Grow(Schema):
    kind: Literal["grow"] = "grow"

    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> EncoderClassifier:
        """Grow until the sizes admit no further term. There is no early stopping, and no curve to monitor."""
        return _grown(data, sizes, sizes._asdict(), seed, device, fill=True)

    def fit_choosing_sizes(
        self, data: Dataset, given: Mapping[str, int], seed: int, device: str = "cpu"
    ) -> EncoderClassifier:
        """Keep only what earns its price, within the given sizes."""
        return _grown(data, _OPEN_SIZES._replace(**given), given, seed, device, fill=False)


def _grown(
    data: Dataset, limits: Sizes, given: Mapping[str, int], seed: int, device: str, fill: bool
) -> EncoderClassifier:
    # Imported late: a config names its learner, and checking a config should not wait for Numba.
    from pipeline.learners._grow._averaging import averaged_with_low_penalty_fits, mallows_average
    from pipeline.learners._grow._budget import FinalSizeBudget, SizeBudget
    from pipeline.learners._grow._finish import in_hinges, tempered
    from pipeline.learners._grow._fit import Fit
    from pipeline.learners._grow._ridge import ridge
    from pipeline.learners._grow._sample import Sample
    from pipeline.learners._grow._search import StructureSearch
    from pipeline.splines import compile_weights, footprint

    room = SizeBudget(limits)
    # On products this small more BLAS threads are slower, and their rounding would lead to another model.
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        search = StructureSearch(Sample.of(data, np.random.default_rng(seed), device), room, random.Random(seed))
        fit = search.best_penalized_fit()
        if fill:
            model = search.filled(fit).model
        else:
            ends = [tempered(end) for end in (fit, *search.local_optima)]
            model = averaged_with_low_penalty_fits(mallows_average(ends, room), search)
            # The ridge has a term for each input, so an open h does not limit it.
            room = FinalSizeBudget(limits._replace(n_heads=given.get("n_heads", limits.max_nonzeros)))
            if linear := ridge(search.sample, room):
                model = mallows_average(
                    [Fit(model, search.sample).scored(min(end.score for end in ends)), linear], room
                )
        model = in_hinges(model, search.sample, room)
    used, note = footprint(model), ""
    if not model.n_terms:
        no_room = limits.max_nonzeros <= used.max_nonzeros
        reason = f"L_n = {limits.max_nonzeros} is too small for any term" if no_room else "no term is worth adding"
        note = f"constant classifier: {reason}"
    return EncoderClassifier(compile_weights(model, used._replace(**given)), used.n_heads, note, device)
