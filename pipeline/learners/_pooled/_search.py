"""A greedy search for pooled terms. Each round makes the move that most lowers the deviance plus a penalty."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
import torch
from scipy.special import logit

from pipeline.core import Dataset
from pipeline.learners._pooled import _moves
from pipeline.learners._pooled._bank import first_banks
from pipeline.learners._pooled._moves import Move
from pipeline.learners._pooled._regression import Labels, Regression
from pipeline.learners._pooled._series import Series, on_one_thread, padding_of
from pipeline.splines import Pool, Pooled, Tap

_MOST_TOKENS = 2**19  # that are searched on, unless that leaves fewer rows than the next
_FEWEST_ROWS = 4096
_MOST_ROUNDS = 40
_MOST_TERMS = 12
_MOST_INPUTS = 16
_TRIED = 3  # moves in a round, and as many again if none of them gains
_HOPEFUL = 0.6  # of its penalty: a move's gain often grows as its filters are refined
_STEPS = 4
_LONG_STEPS = 12
_LEAST_NET_GAIN = 1.0
_LONG = 110.0  # the penalty from which a second search is made


@on_one_thread()
def find_terms(data: Dataset, allows: Callable[[Sequence[Pooled]], bool], seed: int, device: str) -> list[Pooled]:
    """Those that gain more than their penalty, of which `allows` says that the sizes can hold them."""
    rows = np.random.default_rng(seed).permutation(len(data))[: max(_FEWEST_ROWS, _MOST_TOKENS // data.x.shape[1])]
    some = data.take(rows)
    series = Series(some.x, device, padding_of(data))
    if not (series.has_windows and 0 < some.mean_label < 1):
        return []
    labels = Labels(*(torch.tensor(one, dtype=torch.float64, device=device) for one in (some.y, some.row_weights)))
    start = Regression(series, labels, [], {(): float(logit(some.mean_label))})
    search = _Search(series, allows, random.Random(seed))
    best = search.descended(start)
    if best.score - best.deviance > _LONG and best.terms:
        # It may be patching together, with the kind of pooling that it met first, what another kind does at once.
        other = search.descended(search.descended(start, barred=next(iter(best.terms.values())).term.pool))
        best = min(best, other, key=lambda fit: fit.score)
    return [one.within_the_mask() for one in best.terms.values()]


class _Search:
    def __init__(self, series: Series, allows: Callable[[Sequence[Pooled]], bool], rng: random.Random) -> None:
        self._allows = allows
        self._singles, self._bank = first_banks(series, rng)
        self._inputs = [Tap(*pair) for pair in product(range(series.seq_len), series.channels)]

    def descended(self, fit: Regression, barred: Pool | None = None) -> Regression:
        for _ in range(_MOST_ROUNDS):
            if not (better := self._advanced(fit, barred)):
                break
            fit = _pruned(better)
        return fit.refined(_LONG_STEPS).sharpened()

    def _advanced(self, fit: Regression, barred: Pool | None) -> Regression | None:
        """None if no move gains its penalty, or if only inputs at fixed positions are left, which `grow` finds."""
        hopeful = [
            move for move in self._moves(fit, barred) if move.gain > max(_HOPEFUL * move.penalty, _LEAST_NET_GAIN)
        ]
        hopeful.sort(key=lambda move: -move.net_gain)
        if not any(move.is_pooled for move in hopeful) and not fit.terms:
            return None
        if hopeful and not hopeful[0].is_pooled:
            hopeful = hopeful[:1] + [move for move in hopeful if move.is_pooled and 2 * move.gain > hopeful[0].gain]
        made = (larger for move in hopeful if self._fits(larger := move.made(), move))
        for _ in range(2):
            tried = [larger.refined(_STEPS) for _, larger in zip(range(_TRIED), made, strict=False)]
            if tried and (best := min(tried, key=lambda one: one.score)).score < fit.score - _LEAST_NET_GAIN:
                return best.refined(_STEPS)
        return None

    def _fits(self, fit: Regression, move: Move) -> bool:
        terms = [one.term for one in fit.terms.values()]
        is_small = len(terms) <= _MOST_TERMS and len(fit.variables) - len(terms) <= _MOST_INPUTS
        return is_small and not fit.has_ties and (not move.is_pooled or self._allows(terms))

    def _moves(self, fit: Regression, barred: Pool | None) -> Iterator[Move]:
        yield _moves.new_input(fit, self._inputs)
        for bank in filter(None, (self._bank, _moves.other_poolings(fit))):
            yield from _moves.new_terms(fit, bank, barred)
        if not barred:
            yield from _moves.new_pairs(fit, self._singles, self._bank, self._inputs)
        for place, moves in product(fit.terms, (_moves.new_tap, _moves.new_unit, _moves.other_ends)):
            yield from moves(fit, place)


def _pruned(fit: Regression) -> Regression:
    """Without the parts that now gain less than their penalty."""
    while hopeful := sorted((move for move in _moves.removals(fit) if move.net_gain > 0), key=lambda m: -m.net_gain):
        smaller = (move.made().refined(_STEPS) for move in hopeful[:_TRIED])
        if not (better := next((one for one in smaller if one.score < fit.score and not one.has_ties), None)):
            break
        fit = better
    return fit
