"""A guess at the time that trials will take: their estimated cost, scaled by the ones that have run."""

from collections import Counter, deque
from collections.abc import Sequence
from statistics import fmean

from pipeline.core import Sizes
from pipeline.study import Study
from pipeline.trial import TrialResult

_REMEMBERED = 32  # search trials, which stand for the settings that are not known yet


class EtaEstimator:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._seconds = self._estimated = 0.0
        self._searched: deque[tuple[float, Sizes]] = deque(maxlen=_REMEMBERED)  # with the number of fits

    def observe(self, result: TrialResult) -> None:
        if result.baseline or result.is_skipped:
            return
        fits: float = self._study.fits_per_search_trial if result.phase == "search" else 1
        if result.status == "stopped" and result.curve:
            fits = result.curve[-1].step / result.curve[-1].n_steps
        self._seconds += result.seconds
        self._estimated += fits * self._study.cost(result.n_samples, result.sizes).seconds
        if result.phase == "search":
            self._searched.append((fits, result.sizes))

    def seconds_for(self, n_samples: int, searches: int, fresh: Sequence[Sizes | None]) -> float | None:
        """For this many search trials, and one fit at each of `fresh`, where None is a setting not yet known."""
        if not self._searched:
            return None

        def cost(sizes: Sizes) -> float:
            return self._study.cost(n_samples, sizes).seconds

        usual = fmean(cost(sizes) for _, sizes in self._searched)
        estimated = searches * fmean(fits for fits, _ in self._searched) * usual
        estimated += sum(count * (cost(sizes) if sizes else usual) for sizes, count in Counter(fresh).items())
        return estimated * self._seconds / self._estimated if self._estimated else None
