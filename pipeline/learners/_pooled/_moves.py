"""The changes that a search may make to its regression, each with the net gain that Newton predicts for it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
import torch

from pipeline.learners._pooled import _edits
from pipeline.learners._pooled._bank import FARTHEST, Bank, Entry, of_selections, poolings, standardised, widest_reach
from pipeline.learners._pooled._edits import aligned, of_taps, penalty, with_values
from pipeline.learners._pooled._regression import INPUT, PAIR, Regression, Variable
from pipeline.learners._pooled._series import Evaluated
from pipeline.splines import Filter, Pool, Pooled, Tap

_MOST_TAPS_SCANNED = 96
_MOST_UNIT_INPUTS = 6
_MOST_GATES = 512
_KNOTS = (-0.8, 0.0, 0.8)  # in standard deviations


class Move(NamedTuple):
    gain: float
    penalty: float
    made: Callable[[], Regression]
    is_pooled: bool = True

    @property
    def net_gain(self) -> float:
        return self.gain - self.penalty


def new_terms(fit: Regression, bank: Bank, barred: Pool | None) -> Iterator[Move]:
    """The best of each kind, as the kinds imitate each other."""
    gains, _ = fit.gains(bank.values)
    kinds = {(bank.terms[place].pool, len(bank.terms[place].products)): place for place in gains.argsort().tolist()}
    for best in (place for (pool, _), place in kinds.items() if pool is not barred):
        yield Move(gains[best], penalty(bank.terms[best]), partial(_with_product, fit, bank.terms[best]))


def new_input(fit: Regression, inputs: list[Tap]) -> Move:
    """Inputs at fixed positions compete, or a pooled term would be made to imitate them."""
    positions, channels = zip(*inputs, strict=True)
    gains, _ = fit.gains(fit.series.x[list(channels), :, list(positions)].T)
    return Move(gains.max(), INPUT, partial(fit.with_monomial, inputs[gains.argmax()]), is_pooled=False)


def new_pairs(fit: Regression, singles: Bank, bank: Bank, inputs: list[Tap]) -> Iterator[Move]:
    """A pooled term times another, or times an input. Neither needs to have an effect by itself."""
    own, inputs = list(fit.terms.values()), inputs[:: -(-len(inputs) // _MOST_GATES)]
    positions, channels = zip(*inputs, strict=True)
    present = [one.values[:, None] for one in own]
    gates = torch.cat([*present, singles.values, fit.series.x[list(channels), :, list(positions)].T], dim=1)
    gates = standardised(gates)
    names: list[Variable | Pooled] = [*own, *singles.terms, *inputs]
    residual, variance = fit.residual.float()[:, None], fit.variance.float()[:, None]
    for terms, values in ((own, gates[:, : len(own)]), (bank.terms, bank.values)):
        if terms:
            gains = (values.T @ (residual * gates)).square() / (values.square().T @ (variance * gates.square()) + 1e-9)
            first, second = divmod(int(gains.argmax()), len(names))
            factors = terms[first], names[second]
            price = PAIR + sum(
                penalty(f) if isinstance(f, Pooled) else INPUT * (f not in fit.variables) for f in factors
            )
            yield Move(float(gains[first, second]), price, partial(_with_product, fit, *factors))


def other_poolings(fit: Regression) -> Bank | None:
    """What has been learnt of a filter may serve better under another pooling."""
    series, entries = fit.series, list[Entry]()
    for one in fit.terms.values():
        for function in (function for function in one.term.filters() if function.weights[1:]):
            function = aligned(_edits.largest(function)).linear
            values = sum((weight * series.at(tap) for tap, weight in function.weights), torch.zeros_like(series.x[0]))
            entries += poolings(series, function, values, (0.5, 1.5, 2.2))
            entries += of_selections(series, _edits.largest(function), values, series.channels)
    return Bank(series, entries) if entries else None


def new_tap(fit: Regression, place: int) -> Iterator[Move]:
    """The best further input of any of a term's filters."""
    one = fit.terms[place]
    (low, high), series, filters = one.term.reach, fit.series, list(one.term.filters())
    room = min(FARTHEST, widest_reach(series) - high + low)
    offsets = sorted(range(low - room, high + room + 1), key=lambda offset: abs(2 * offset - low - high))
    taps = [Tap(*pair) for pair in product(offsets, series.channels)]
    taps = taps[: max(_MOST_TAPS_SCANNED, (high - low + 3) * len(series.channels))]
    n_filters = len(filters) - (one.term.pool is not Pool.select)
    columns = torch.einsum("fnm,tnm->nft", one.slopes[:n_filters], one.inputs(taps)).flatten(1)
    gains, weights = fit.gains(columns * fit.sensitivity(place).float())
    keys = list(product(range(n_filters), taps))
    gains[[tap in dict(filters[number].weights) for number, tap in keys]] = 0
    if gains[best := int(gains.argmax())] > 0:
        yield _edited(fit, place, gains[best], with_values(one.term, {keys[best]: float(weights[best])}))


def new_unit(fit: Regression, place: int) -> Iterator[Move]:
    """The best further hinge or product in a term's function, of what the term reads already or lies beside that."""
    one, term = fit.terms[place], fit.terms[place].term
    beside = (Tap(offset, channel) for offset, _ in one.taps for channel in fit.series.channels)
    taps = list(dict.fromkeys([*one.taps, *beside]))[:_MOST_UNIT_INPUTS]
    inputs = dict(zip((of_taps((tap, 1.0)) for tap in taps), one.inputs(taps), strict=True))
    pairs = list(combinations_with_replacement(inputs, 2))
    arguments = inputs | {f: output for f, output in zip(term.filters(), one.outputs, strict=True) if f.weights[1:]}
    for (a, b), sign in product(combinations(inputs, 2), (1.0, -1.0)):
        arguments[of_taps(*a.weights, *b.scaled(sign).weights)] = inputs[a].add(inputs[b], alpha=sign)
    slope, hinges, columns = one.slopes[0], [], []
    for argument, values in arguments.items():
        deviation, mean = map(float, torch.std_mean(values[:256]))
        for knot in (mean + step * deviation for step in _KNOTS):
            above = (slope * (values - knot).relu_()).sum(dim=1)
            hinges += [argument.scaled(sign, -sign * knot) for sign in (1.0, -1.0)]
            columns += [above, above - (slope * (values - knot)).sum(dim=1)]
    columns += [(slope * inputs[a] * inputs[b]).sum(dim=1) for a, b in pairs]
    gains, weights = fit.gains(torch.stack(columns, dim=1) * fit.sensitivity(place).float())
    if gains[best := int(gains[: len(hinges)].argmax())] > 0:
        hinge = float(np.sign(weights[best])), hinges[best].scaled(abs(float(weights[best])))
        yield _edited(fit, place, gains[best], term._replace(hinges=(*term.hinges, hinge)))
    if gains[best := len(hinges) + int(gains[len(hinges) :].argmax())] > 0:
        first, second = pairs[best - len(hinges)]
        factors = first, second.scaled(float(weights[best]))
        yield _edited(fit, place, gains[best], term._replace(products=(*term.products, factors)))


def other_ends(fit: Regression, place: int) -> Iterator[Move]:
    """Windows that wrap around in place of those that do not, or the reverse."""
    term = fit.terms[place].term
    if term.reach[1] and not term.padding:
        other = fit.with_term(place, term._replace(wraps=not term.wraps))
        yield Move(fit.deviance - other.deviance, 0.0, lambda: other)


def removals(fit: Regression) -> Iterator[Move]:
    for place, one in fit.terms.items():  # a selection of its own key is a maximum
        if one.term.value.weights[1:] and dict(one.term.value.weights).keys() == dict(one.term.linear.weights).keys():
            yield _edited(fit, place, 0.0, one.term._replace(pool=Pool.max, value=Filter()))
    paired = {place for monomial in fit.coefficients if monomial[1:] for place in monomial}
    for key, loss in fit.losses().items():
        match key:
            case (int(place), (number, tap)):
                if tap:
                    yield _edited(fit, place, -loss, with_values(fit.terms[place].term, {(number, tap): 0.0}))
            case (int(), int()):
                yield Move(-loss, -PAIR, partial(fit.without, key))
            case (int(place),) if place not in paired:
                saving = penalty(fit.terms[place].term) if place in fit.terms else INPUT
                yield Move(-loss, -saving, partial(fit.without, key))


def _edited(fit: Regression, place: int, gain: float, term: Pooled) -> Move:
    return Move(gain, penalty(term) - penalty(fit.terms[place].term), partial(fit.with_term, place, term))


def _with_product(fit: Regression, *factors: Variable | Pooled) -> Regression:
    known = {one.term: one for one in fit.terms.values()}
    for term in (aligned(factor) for factor in factors if isinstance(factor, Pooled)):
        known[term] = known.get(term) or Evaluated(term, fit.series)
    return fit.with_monomial(*(known[aligned(one)] if isinstance(one, Pooled) else one for one in factors))
