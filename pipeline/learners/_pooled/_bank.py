"""The simplest pooled terms, of one tap or two, with their values. A search starts its terms from these."""

import random
from collections.abc import Iterator
from itertools import combinations_with_replacement, islice, product

import torch
from torch import Tensor

from pipeline.learners._pooled._edits import largest, of_taps, sum_above
from pipeline.learners._pooled._series import Series
from pipeline.splines import Filter, Pool, Pooled, Tap

FARTHEST = 16  # positions from a term's taps to a further one

_MOST_CHANNELS = 32
_MOST_PAIRS, _FEW_PAIRS = 80, 12
_MOST_SELECTED = 48  # inputs, for each key
_MOST_IN_A_KEY = 4  # channels, up to which every pair of them is tried as a key
_TEMPLATES, _MOST_TEMPLATES = 4, 512  # for each position, as in a longer sequence some token comes nearer by chance
_THRESHOLDS = (0.0, 1.0)  # of a hinge, in standard deviations above the mean

Entry = tuple[Pooled, Tensor]


class Bank:
    """The values are standardised."""

    def __init__(self, series: Series, entries: list[Entry]) -> None:
        self.terms = [term._replace(padding=series.padding) for term, _ in entries]
        self.values = standardised(torch.stack([values for _, values in entries]).T)


def standardised(columns: Tensor) -> Tensor:
    deviations, means = torch.std_mean(columns, dim=0)
    return (columns - means) / (deviations + 1e-6)


def widest_reach(series: Series) -> int:
    """At least half of the positions of a short sequence have a window."""
    return series.short // 2


def of_single_inputs(series: Series, channels: list[int]) -> Iterator[Entry]:
    for channel in channels:
        one, values = of_taps((Tap(0, channel), 1.0)), series.x[channel]
        yield from poolings(series, one, values, _THRESHOLDS)
        yield from _of_a_product(series, one, one, values.square())


def of_pairs(series: Series, channels: list[int], rng: random.Random, most: int) -> Iterator[Entry]:
    """With many channels, a random part of all pairs, in which near ones are likelier."""
    offsets = range(min(FARTHEST, widest_reach(series)) + 1)
    pairs = [(Tap(0, a), Tap(offset, b)) for offset, a, b in product(offsets, channels, channels) if offset or a < b]
    for first, second in sorted(pairs, key=lambda pair: rng.random() * (2 + pair[1].offset))[:most]:
        a, b = series.x[first.channel], series.at(second)
        for sign in (1.0, -1.0):
            yield from poolings(series, of_taps((first, 1.0), (second, sign)), a.add(b, alpha=sign), _THRESHOLDS)
        yield from _of_a_product(series, of_taps((first, 1.0)), of_taps((second, 1.0)), a * b)


def of_templates(series: Series, channels: list[int], rng: random.Random) -> Iterator[Entry]:
    """How near some token, or some two neighbours, come to values that the data have."""
    pairs = [(Tap(0, a), Tap(0, b)) for a in channels for b in channels if a < b]
    pairs += [(Tap(0, a), Tap(1, a)) for a in channels if widest_reach(series)]
    for taps in rng.choices(pairs, k=min(_TEMPLATES * series.seq_len, _MOST_TEMPLATES)) if pairs else ():
        inputs, row = [series.at(tap) for tap in taps], rng.randrange(series.n_samples)
        centres = [float(values[row, 0]) for values in inputs]
        apart = [of_taps((tap, 1.0), bias=-centre) for tap, centre in zip(taps, centres, strict=True)]
        term = Pooled(Pool.max, products=tuple((one, one.scaled(-1.0)) for one in apart))
        nearness = -(inputs[0] - centres[0]).square() - (inputs[1] - centres[1]).square()
        yield term, _filled(nearness, series.left_out(*term.reach), -torch.inf).amax(dim=1)


def of_selections(series: Series, key: Pooled, values: Tensor, channels: list[int]) -> Iterator[Entry]:
    """The inputs near the largest of these values, which are those of the key's function."""
    low, high = key.reach
    room = min(FARTHEST, widest_reach(series) - high + low)
    taps = [Tap(*pair) for pair in product(sorted(range(low - room, high + room + 1), key=abs), channels)]
    where = _filled(values, series.left_out(low, high), -torch.inf).argmax(dim=1, keepdim=True)
    for tap in taps[: max(_MOST_SELECTED, len(channels))]:
        selected = series.x[tap.channel].gather(1, (where + tap.offset) % series.seq_len)[:, 0]
        yield key._replace(pool=Pool.select, value=of_taps((tap, 1.0))), selected


def of_selections_in_a_token(series: Series, channels: list[int]) -> Iterator[Entry]:
    """The inputs of the token in which a product, a sum or a difference of two of them is largest or smallest."""
    for (a, b), sign in product(combinations_with_replacement(channels, 2), (1.0, -1.0)):
        first, second = Tap(0, a), Tap(0, b)
        factors = of_taps((first, 1.0)), of_taps((second, sign))
        keys = [(Pooled(Pool.max, products=(factors,)), sign * series.x[a] * series.x[b])]
        for other in (1.0, -1.0) if a != b else ():
            keys.append((largest(of_taps((first, sign), (second, other))), sign * series.x[a] + other * series.x[b]))
        for key, values in keys:
            yield from islice(of_selections(series, key, values, channels), len(channels))


def first_banks(series: Series, rng: random.Random, is_quick: bool = False) -> tuple[Bank, Bank]:
    """That of single inputs and their selections, and the whole one. A quick one has few pairs, and no templates."""
    channels = sorted(rng.sample(series.channels, min(len(series.channels), _MOST_CHANNELS)))
    singles = list(of_single_inputs(series, channels))
    entries = [*singles, *of_pairs(series, channels, rng, _FEW_PAIRS if is_quick else _MOST_PAIRS)]
    entries += () if is_quick else of_templates(series, channels, rng)
    for channel, sign in product(channels, (1.0, -1.0)):
        key = largest(of_taps((Tap(0, channel), sign)))
        entries += of_selections(series, key, sign * series.x[channel], channels if not channels[8:] else [channel])
    entries += of_selections_in_a_token(series, channels) if not channels[_MOST_IN_A_KEY:] else ()
    singles += [entry for entry in entries if entry[0].pool is Pool.select and entry[0].reach == (0, 0)][
        :_MOST_SELECTED
    ]
    return Bank(series, singles), Bank(series, entries)


def poolings(series: Series, function: Filter, values: Tensor, thresholds: tuple[float, ...]) -> Iterator[Entry]:
    """The largest and the smallest of a filter's values, and their sums beyond some thresholds."""
    left_out = series.left_out(*largest(function).reach)
    deviation, mean = map(float, torch.std_mean(values[:256]))
    for sign in (1.0, -1.0):
        signed, counted = function.scaled(sign), _filled(values if sign > 0 else -values, left_out, -torch.inf)
        yield largest(signed), counted.amax(dim=1)
        for threshold in (sign * mean + one * deviation for one in thresholds):
            yield sum_above(signed, threshold), counted.clamp(min=threshold).sub_(threshold).sum(dim=1)


def _of_a_product(series: Series, first: Filter, second: Filter, values: Tensor) -> Iterator[Entry]:
    term = Pooled(Pool.sum, products=((first, second),))
    left_out = series.left_out(*term.reach)
    yield term, _filled(values, left_out, 0.0).sum(dim=1)
    for sign in (1.0, -1.0):
        largest_product = _filled(values if sign > 0 else -values, left_out, -torch.inf).amax(dim=1)
        yield Pooled(Pool.max, products=((first, second.scaled(sign)),)), largest_product


def _filled(values: Tensor, where: Tensor | None, fill: float) -> Tensor:
    return values if where is None else values.masked_fill(where, fill)
