"""A guess at the time that trials will take, scaled by the ones that have run."""

from collections.abc import Sequence

from pipeline.core import Sizes
from pipeline.trial import TrialResult

_FIXED_COST = 4000  # of a term, in samples
_NONZEROS_PER_TERM = 4


class Pace:
    """A fit's time is close to proportional to its terms times its samples."""

    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._seconds = self._work = 0.0
        self._searches = self._search_terms = 0

    def observe(self, result: TrialResult) -> None:
        fits = self._repeats if result.phase == "search" else 1
        self._seconds += result.seconds
        self._work += fits * _terms(result.sizes) * (result.n_samples + _FIXED_COST)
        if result.phase == "search":
            self._searches += 1
            self._search_terms += _terms(result.sizes)

    def seconds_for(self, n_samples: int, searches: int, fresh: Sequence[Sizes | None]) -> float | None:
        """For this many search trials, and one fit at each of `fresh`, where None is a winner not yet known."""
        if not self._searches:
            return None
        usual = self._search_terms / self._searches
        terms = searches * self._repeats * usual + sum(_terms(sizes) if sizes else usual for sizes in fresh)
        return terms * (n_samples + _FIXED_COST) * self._seconds / self._work


def _terms(sizes: Sizes) -> int:
    return 1 + min(sizes.n_heads * sizes.n_copies, sizes.max_nonzeros // _NONZEROS_PER_TERM)
