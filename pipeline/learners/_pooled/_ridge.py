"""A ridge regression on the pooled outputs of many random filters, in the manner of ROCKET (Dempster et al., 2020).

In real series many weak features matter, and rows are few. No single term then gains its complexity penalty, but
shrunken together they classify well. All classes share the filters, so their outputs are computed once.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count, cycle
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.special import expit
from torch import Tensor

from pipeline.core import Dataset
from pipeline.learners._pooled._series import Series, on_one_thread, padding_of
from pipeline.splines import Filter, Pool, Pooled, Tap

PLACEHOLDER = 2.0**40
"""Far above any other weight."""

_ALIKE = 0.3  # the correlation of neighbouring tokens from which data count as series
_MOST_ROWS = 2**14
_NUMBERS_AT_ONCE = 2**21
_WIDEST = 10.0  # of the inputs, beyond which the filters shrink to stay within the mask
_TAPS = 9
_GROUPS = 12  # each with one dilation; the windows of every other one wrap around
_MOST_FILTERS, _FEWEST_FILTERS = 240, 8
_THRESHOLDS = 2  # of each filter
_FEATURES = _THRESHOLDS + 1  # with its maximum
_QUANTILES, _RAMP = 512, 24  # of a filter's output, and those that a threshold's ramp spans
_SEEING_THE_LEVEL = 0.3  # the share of filters
_MOST_INPUTS = 1024
_WEIGHTS_OF_INPUTS = (0.25, 1.0, 4.0)  # their variance, all together, over that of the pooled features
_ALPHAS = 10 ** np.arange(-3, 1.6, 0.25)  # times the features' total variance


class LogOdds(NamedTuple):
    """The form that all classes share. Coefficient k of a class goes where this has `PLACEHOLDER` + k."""

    constant: float
    terms: list[tuple[float, Pooled]]
    inputs: list[float]  # the slope of each input at its fixed position, or of none


class FilterRidge(NamedTuple):
    form: LogOdds
    coefficients: Float[np.ndarray, "member place"]  # two classes have one member, which is that of the second
    deviance: float  # by leave-one-out, summed over the members


class _Group(NamedTuple):
    """Filters of the same window."""

    taps: tuple[Tap, ...]
    wraps: bool


class _Drawn(NamedTuple):
    group: _Group
    weights: np.ndarray  # of each tap
    thresholds: np.ndarray
    ramps: np.ndarray


class _Solution(NamedTuple):
    slopes: Float[np.ndarray, "feature member"]
    constants: Float[np.ndarray, " member"]
    left_out: Float[np.ndarray, "sample member"]  # each row's estimates by a fit to the others
    error: float  # their squared error


def has_few_rows(data: Dataset) -> bool:
    """No more than a sequence has numbers."""
    return len(data) <= np.isfinite(_without_padding(data)).sum(axis=(1, 2)).mean()


def suits_a_ridge(data: Dataset) -> bool:
    """Where rows are scarce, or neighbouring tokens are alike."""
    x = np.ma.masked_invalid(_without_padding(data))
    x = x - x.mean(axis=0)
    correlations = (x[:, 1:] * x[:, :-1]).mean(axis=(0, 1)) / (np.square(x).mean(axis=(0, 1)) + 1e-300)
    return has_few_rows(data) or bool(correlations.filled(0).mean() > _ALIKE)


def _without_padding(data: Dataset) -> np.ndarray:
    """The first rows, with NaN in its place and without its mark."""
    x = data.x[:256]
    if data.padding is None:
        return x
    marks = x[..., data.padding, None]
    return np.where(marks > data.x[:, 0, data.padding].min(), np.nan, np.delete(x, data.padding, axis=2))


@on_one_thread()
def fit_ridge(data: Dataset, excess: Callable[[LogOdds], float], seed: int, device: str) -> FilterRidge | None:
    """With as many filters as fit: `excess` gives the factor by which a form is too large. None if too few do."""
    rng, padding = np.random.default_rng(seed), padding_of(data)
    rows = rng.permutation(len(data))[:_MOST_ROWS]
    x, labels, row_weights = data.x[rows], data.y[rows], data.row_weights[rows]
    if not (first := Series(x[:64], device, padding)).channels:
        return None
    drawn, n_inputs = _draw(first, min(1.0, _WIDEST / abs(x).max()), rng), x[0].size
    parts = np.array_split(x, min(len(x), -(-x[..., 0].size * _MOST_FILTERS // _GROUPS // _NUMBERS_AT_ONCE)))
    features = torch.cat([_features(drawn, Series(part, device, padding)) for part in parts]).double()
    targets = labels[:, None] == (np.arange(data.n_classes) if data.n_classes > 2 else 1)
    y, inputs = features.new_tensor(targets), features.new_tensor(x).flatten(1)

    @cache
    def solved(n_filters: int, weight: float) -> _Solution:
        pooled = features[:, :n_filters].flatten(1)
        blocks, variances = ([pooled, inputs], [1.0, weight]) if weight else ([pooled], [1.0])
        return _ridge(blocks, variances, y, y.new_tensor(row_weights / row_weights.mean())[:, None])

    # Where it matters when something happens, the inputs at fixed positions join in.
    weight, n_filters = 0.0, len(drawn)
    for heavier in _WEIGHTS_OF_INPUTS if n_inputs <= _MOST_INPUTS else ():
        if solved(n_filters, heavier).error >= solved(n_filters, weight).error:
            break
        weight = heavier
    while (factor := excess(form := _form(drawn[:n_filters], n_inputs if weight else 0, padding))) > 1:
        n_filters = int(0.97 * n_filters / factor)
        if n_filters < _FEWEST_FILTERS:
            if not weight:
                return None
            weight, n_filters = 0.0, len(drawn)
    best = solved(n_filters, weight)
    scale, shift, deviance = _calibration(best.left_out.ravel(), targets.ravel(), row_weights.repeat(y.shape[1]))
    return FilterRidge(
        form, _coefficients(drawn[:n_filters], scale * best.slopes, scale * best.constants + shift), deviance
    )


def _draw(series: Series, scale: float, rng: np.random.Generator) -> list[_Drawn]:
    """A filter's thresholds are values that it takes. Their ramps are narrow where those values lie close together."""
    longest = series.short if not series.padding else (series.short + 1) // 2
    length = min(_TAPS, max(2, (longest + 1) // 2), max(longest, 1))
    dilations = np.geomspace(1, max(1, (longest - 1) // max(length - 1, 1)), _GROUPS).astype(int).tolist()
    groups = [
        _Group(
            tuple(Tap(step * t, k) for t in range(length) for k in series.channels), wraps=not series.padding and odd
        )
        for step, odd in zip(dilations, cycle([False, True]))
    ]
    n_channels, unset = len(series.channels), np.empty(0)
    drawn = [
        _Drawn(groups[k % _GROUPS], scale * _weights(length, n_channels, rng), unset, unset)
        for k in range(_MOST_FILTERS)
    ]
    for group, places in _by_group(drawn).items():
        outputs, left_out = _outputs([drawn[place] for place in places], group, series)
        counted = outputs.flatten(1) if left_out is None else outputs[:, ~left_out.expand(outputs.shape[1:])]
        some = counted[:, rng.integers(counted.shape[1], size=_QUANTILES).tolist()].sort().values
        for place, values in zip(places, some.numpy(force=True).astype(float), strict=True):
            shares = (np.arange(_THRESHOLDS) + rng.random(_THRESHOLDS)) / _THRESHOLDS
            starts = (shares * (_QUANTILES - _RAMP)).astype(int)
            ramps = values[starts + _RAMP] - values[starts] + 1e-3 * values.std() + 1e-6
            drawn[place] = drawn[place]._replace(thresholds=values[starts], ramps=ramps)
    return drawn


def _weights(length: int, n_channels: int, rng: np.random.Generator) -> np.ndarray:
    """On one channel or two: normal, or of two values as MiniRocket's are. Most are blind to the channel's level."""
    weights = np.zeros((length, n_channels))
    for channel in rng.choice(n_channels, min(n_channels, int(rng.integers(1, 3))), replace=False):
        own = rng.normal(size=length)
        if length == _TAPS and rng.random() < 0.5:
            own = 2.0 * (own >= np.sort(own)[-3])
        sees_the_level = length == 1 or rng.random() < _SEEING_THE_LEVEL
        weights[:, channel] = own - own.mean() + sees_the_level * rng.normal(0, 0.5)
    return weights.ravel()


def _by_group(drawn: Sequence[_Drawn]) -> dict[_Group, list[int]]:
    places = defaultdict(list)
    for place, one in enumerate(drawn):
        places[one.group].append(place)
    return places


def _outputs(drawn: Sequence[_Drawn], group: _Group, series: Series) -> tuple[Tensor, Tensor | None]:
    """Of each filter at each position, and the positions that do not count."""
    weights = series.x.new_tensor(np.array([one.weights for one in drawn]))
    outputs = torch.tensordot(weights, series.window(group.taps)[:-1], dims=1)
    return outputs, series.left_out(0, group.taps[-1].offset, group.wraps)


def _features(drawn: Sequence[_Drawn], series: Series) -> Float[Tensor, "sample filter feature"]:
    """How many positions are above each threshold, and then the maximum."""
    features = series.x.new_empty(len(drawn), _FEATURES, series.n_samples)
    for group, places in _by_group(drawn).items():
        own = [drawn[place] for place in places]
        outputs, left_out = _outputs(own, group, series)
        outputs = outputs if left_out is None else outputs.masked_fill(left_out, -torch.inf)
        ramps = series.x.new_tensor(np.array([(one.thresholds, one.ramps) for one in own]).T)[..., None, None]
        counts = [(outputs - start).div_(width).clamp_(0, 1).sum(dim=2) for start, width in ramps]
        features[places] = torch.stack([*counts, outputs.amax(dim=2)], dim=1)
    return features.permute(2, 0, 1)


def _form(drawn: Sequence[_Drawn], n_inputs: int, padding: Filter | None) -> LogOdds:
    """A count is the sum of a difference of two hinges, and all counts of one window are one term."""
    places, terms = count(PLACEHOLDER), []
    for group, members in _by_group(drawn).items():
        hinges = []
        for _, weights, thresholds, ramps in (drawn[member] for member in members):
            one = Filter(tuple(pair for pair in zip(group.taps, weights.tolist(), strict=True) if pair[1]))
            knots = np.column_stack([thresholds, thresholds + ramps]).ravel().tolist()
            hinges += [(next(places), Filter(one.weights, -knot)) for knot in knots]
            terms.append((next(places), Pooled(Pool.max, one, wraps=group.wraps, padding=padding)))
        terms.append((next(places), Pooled(Pool.sum, hinges=tuple(hinges), wraps=group.wraps, padding=padding)))
    return LogOdds(next(places), terms, [next(places) for _ in range(n_inputs)])


def _coefficients(drawn: Sequence[_Drawn], slopes: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """In the order in which `_form` numbers their places."""
    of_filters, of_inputs = np.split(slopes, [len(drawn) * _FEATURES])
    of_counts, of_maxima = np.split(of_filters.reshape(len(drawn), _FEATURES, -1), [_THRESHOLDS], axis=1)
    rising = of_counts / np.array([one.ramps for one in drawn])[..., None]
    of_hinges, rows = np.stack([rising, -rising], axis=2).reshape(len(drawn), 2 * _THRESHOLDS, -1), []
    for members in _by_group(drawn).values():
        scale = abs(of_hinges[members]).sum(axis=(0, 1)) + 1e-300  # which keeps a function well within the mask
        rows += [*np.hstack([of_hinges[members] / scale, of_maxima[members]]).reshape(-1, len(constants)), scale]
    return np.array([*rows, constants, *of_inputs]).T


def _ridge(blocks: Sequence[Tensor], variances: Sequence[float], targets: Tensor, w: Tensor) -> _Solution:
    """With the strength of least leave-one-out error.

    Each block of features is scaled to its variance. `w` is a column of the rows' weights, with a mean of 1.
    """
    features = torch.cat(list(blocks), dim=1)
    centres, means = (w * features).mean(dim=0), (w * targets).mean(dim=0)
    spreads = features.std(dim=0).maximum(1e-4 * (1 + centres.abs()))  # what is less is rounding
    scales = [np.full(block.shape[1], block.shape[1] / own) for block, own in zip(blocks, variances, strict=True)]
    spreads *= spreads.new_tensor(np.sqrt(np.concatenate(scales)))
    x, y = w.sqrt() * (features - centres) / spreads, w.sqrt() * (targets - means)
    squares, vectors = torch.linalg.eigh(x @ x.T if len(x) <= x.shape[1] else x.T @ x)
    squares = squares.clamp(min=1e-9)
    basis = vectors if len(x) <= x.shape[1] else x @ vectors / squares.sqrt()
    projected, alphas = basis.T @ y, x.new_tensor(_ALPHAS * sum(variances))
    shares = squares / (squares + alphas[:, None])
    leverages = shares @ basis.square().T + w.T / len(x)
    errors = (y - basis @ (shares[..., None] * projected)) / (1 - leverages).clamp(min=1e-9)[..., None]
    error, best = errors.square().sum(dim=(1, 2)).min(dim=0)
    slopes = x.T @ (basis @ (projected / (squares + alphas[best])[:, None])) / spreads[:, None]
    constants, left_out = means - centres @ slopes, targets - errors[best] / w.sqrt()
    return _Solution(slopes.numpy(force=True), constants.numpy(force=True), left_out.numpy(force=True), float(error))


def _calibration(estimates: np.ndarray, targets: np.ndarray, w: np.ndarray) -> tuple[float, float, float]:
    """Platt's: the scale and the shift that make log-odds of the estimates, and their deviance.

    All classes share them, so that they leave the likeliest class as it is.
    """
    n_ones, n_zeros = w @ targets, w @ ~targets
    soft = np.where(targets, (n_ones + 1) / (n_ones + 2), 1 / (n_zeros + 2))
    design, line = np.stack([estimates, np.ones(len(estimates))]), np.zeros(2)
    for _ in range(25):
        p = expit(line @ design)
        line += np.linalg.solve((design * w * p * (1 - p)) @ design.T + 1e-9 * np.eye(2), (design * w) @ (soft - p))
    if line[0] <= 0:  # leaving a row out shifts its estimate away from its label, which is no signal
        line = np.array([0.0, math.log((n_ones + 1) / (n_zeros + 1))])
    return float(line[0]), float(line[1]), 2 * float(w @ np.logaddexp(0, np.where(targets, -1, 1) * (line @ design)))
