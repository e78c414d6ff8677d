"""A guess at the time that trials will take, scaled by the ones that have run."""

from collections.abc import Sequence

from pipeline.core import Sizes
from pipeline.trial import TrialResult

_FIXED_COST = 4000  # of a term, in samples
_NONZEROS_PER_TERM = 4


class Pace:
    """A fit's time is close to proportional to its terms times its samples, or times its steps if it takes any."""

    def __init__(self, repeats: int, takes_steps: bool) -> None:
        self._repeats = repeats
        self._takes_steps = takes_steps
        self._seconds = self._work = self._search_fits = 0.0
        self._searches = self._search_terms = 0

    def observe(self, result: TrialResult) -> None:
        fits: float = self._repeats if result.phase == "search" else 1
        if result.status == "stopped" and result.curve:
            fits = result.curve[-1].step / result.curve[-1].n_steps
        self._seconds += result.seconds
        self._work += fits * _terms(result.sizes) * self._cost_of_a_term(result.n_samples)
        if result.phase == "search":
            self._searches += 1
            self._search_fits += fits
            self._search_terms += _terms(result.sizes)

    def seconds_for(self, n_samples: int, searches: int, fresh: Sequence[Sizes | None]) -> float | None:
        """For this many search trials, and one fit at each of `fresh`, where None is a winner not yet known."""
        if not self._searches:
            return None
        usual = self._search_terms / self._searches
        fits = searches * self._search_fits / self._searches
        terms = fits * usual + sum(_terms(sizes) if sizes else usual for sizes in fresh)
        return terms * self._cost_of_a_term(n_samples) * self._seconds / self._work

    def _cost_of_a_term(self, n_samples: int) -> int:
        return _FIXED_COST + (0 if self._takes_steps else n_samples)


def _terms(sizes: Sizes) -> int:
    return 1 + min(sizes.n_heads * sizes.n_copies, sizes.max_nonzeros // _NONZEROS_PER_TERM)
