"""Sequences on a device, and a pooled term's values and derivatives on them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from pipeline.core import Dataset, Tokens
from pipeline.splines import Filter, Pool, Pooled, Tap

ByPosition = Float[Tensor, "item sample position"]

_SOFTNESS = 1.5  # of a selection's derivative, in usual gaps between the two largest keys
_LARGEST = 4.0  # of a function that has been found
_FEW_TIES = 0.005  # of the rows
_NUMBERS_AT_ONCE = 2**20


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Sums on more would round differently. And if a core is busy, threads wait for each other at every step."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Series:
    """A channel that marks padding is no input of a filter."""

    def __init__(self, x: Tokens, device: str, padding: Filter | None, dtype: torch.dtype = torch.float32) -> None:
        self.n_samples, self.seq_len, _ = x.shape
        self.x = torch.tensor(np.ascontiguousarray(x.transpose(2, 0, 1)), dtype=dtype, device=device)
        self.padding = padding
        self.is_padding = self.x.new_zeros(1, self.seq_len, dtype=torch.bool)
        marks = None
        if padding:
            (((_, marks), weight),) = padding.weights
            self.is_padding = weight * self.x[marks] + padding.bias > 0.5
        self.channels = [k for k in np.flatnonzero(np.ptp(x, axis=(0, 1)) > 0).tolist() if k != marks]
        lengths = self.seq_len - self.is_padding.sum(dim=1)
        self.short = int(lengths.sort().values[len(lengths) // 10])
        """The length that nine in ten sequences reach."""
        self.window = lru_cache(maxsize=8)(self._window)

    @property
    def has_windows(self) -> bool:
        """Whether there is anything to pool."""
        return bool(self.channels) and self.short > 1 and self.n_samples > 1

    def at(self, tap: Tap) -> Float[Tensor, "sample position"]:
        return self.x[tap.channel].roll(-tap.offset, dims=1)

    def left_out(self, low: int, high: int, wraps: bool = False) -> Bool[Tensor, "#sample position"] | None:
        """The windows of this reach that do not count. None if all do."""
        if not self.padding and (wraps or low == high):
            return None
        t = torch.arange(self.seq_len, device=self.x.device)
        return self.is_padding.roll(-high, dims=1) & (t + low != 0) | (t + low < 0) | (t + high >= self.seq_len)

    def _window(self, taps: tuple[Tap, ...]) -> ByPosition:
        """The taps, and ones."""
        return torch.stack([*map(self.at, taps), torch.ones_like(self.x[0])])


def padding_of(data: Dataset) -> Filter | None:
    """1 at a token that is padding, and else 0."""
    if data.padding is None:
        return None
    low, high = data.x[..., data.padding].min(), data.x[..., data.padding].max()
    return (
        Filter(((Tap(0, data.padding), float(1 / (high - low))),), float(-low / (high - low))) if low < high else None
    )


@on_one_thread()
def pooled_values(terms: Sequence[Pooled], x: Tokens, device: str) -> Float[np.ndarray, "sample term"]:
    """In double precision, as the encoder computes them."""
    parts = []
    for rows in np.array_split(x, min(len(x), -(-x[..., 0].size // _NUMBERS_AT_ONCE))):
        series = Series(rows, device, terms[0].padding, torch.float64)
        parts.append(torch.stack([Evaluated(term, series).values for term in terms], dim=1).numpy(force=True))
    return np.concatenate(parts)


class Evaluated:
    """A term on some sequences. Its filters are numbered as `Pooled.filters` gives them."""

    def __init__(self, term: Pooled, series: Series) -> None:
        self.term, self.series = term, series
        filters = list(term.filters())
        self.taps = tuple(sorted({tap for one in filters for tap, _ in one.weights}))
        rows = [[*(dict(one.weights).get(tap, 0.0) for tap in self.taps), one.bias] for one in filters]
        self._outputs = torch.tensordot(series.x.new_tensor(rows), series.window(self.taps), dims=1)
        self._left_out = series.left_out(*term.reach, term.wraps)
        function = self._outputs[0]
        for place, (coefficient, _) in enumerate(term.hinges, start=1):
            function = torch.add(function, self._outputs[place].relu(), alpha=coefficient)
        for place in self._first_factors:
            function = torch.addcmul(function, self._outputs[place], self._outputs[place + 1])
        if self._left_out is not None:
            function = function.masked_fill(self._left_out, 0.0 if term.pool is Pool.sum else -torch.inf)
        self._function = function
        if term.pool is Pool.sum:
            self.values = function.sum(dim=1)
        else:
            self.values, self._largest = function.max(dim=1)
        if term.pool is Pool.select:
            self.values = self._at_the_largest(self._outputs[-1:])[0, :, 0]

    @cached_property
    def rounding_decides(self) -> bool:
        """Whether it is a selection that the encoder would not compute, as its key ties in more than a few rows.

        A head multiplies by a score that is 1 only up to rounding, so a shift or a product does not keep a tie.
        """
        term = self.term
        taps = (tap for one in list(term.filters())[:-1] for tap, _ in one.weights)
        if term.pool is not Pool.select or not (term.products or any(tap.offset for tap in taps)):
            return False
        first, second = self._function.topk(2, dim=1).values.T
        return float((first - second <= 1e-6 * first.abs()).float().mean()) > _FEW_TIES

    def within_the_mask(self) -> Pooled:
        """The term with its function scaled to a modest size. That scale is redundant, so refining lets it drift."""
        term = self.term
        scale = _LARGEST / (float(self._function.nan_to_num(neginf=0.0).abs().max()) or _LARGEST)
        return term._replace(
            linear=term.linear.scaled(scale),
            hinges=tuple((coefficient, one.scaled(scale)) for coefficient, one in term.hinges),
            products=tuple((first, second.scaled(scale)) for first, second in term.products),
        )

    def where_it_counts(self, by_position: ByPosition) -> ByPosition:
        """A maximum depends on one position alone."""
        return self._at_the_largest(by_position) if self.term.pool is Pool.max else by_position

    def inputs(self, taps: Sequence[Tap]) -> ByPosition:
        """These taps, where it counts."""
        if self.term.pool is not Pool.max:
            return torch.stack([self.series.at(tap) for tap in taps])
        offsets, channels = torch.tensor(taps, device=self._largest.device).T[..., None]
        samples = torch.arange(self.series.n_samples, device=self._largest.device)
        return self.series.x[channels, samples, (self._largest + offsets) % self.series.seq_len][..., None]

    @cached_property
    def outputs(self) -> ByPosition:
        """Of the filters, where it counts."""
        return self.where_it_counts(self._outputs)

    @cached_property
    def slopes(self) -> ByPosition:
        """The derivative of the term's value by each filter's output, where it counts. The first is the function's."""
        outputs, term = self.outputs, self.term
        slopes = torch.ones_like(outputs)
        for place, (coefficient, _) in enumerate(term.hinges, start=1):
            slopes[place] = coefficient * (outputs[place] > 0)
        for place in self._first_factors:
            slopes[place], slopes[place + 1] = outputs[place + 1], outputs[place]
        if term.pool is Pool.sum and self._left_out is not None:
            slopes.masked_fill_(self._left_out, 0.0)
        if term.pool is Pool.select:
            slopes *= self._slope_by_the_key()
            slopes[-1] = torch.arange(self.series.seq_len, device=outputs.device) == self._largest[:, None]
        return slopes

    @cached_property
    def derivatives(self) -> Float[Tensor, "sample filter tap"]:
        """By each filter's weight on each of `taps`, and last by its bias."""
        return torch.einsum("fnm,tnm->nft", self.slopes, self.where_it_counts(self.series.window(self.taps)))

    @property
    def _first_factors(self) -> range:
        return range(1 + len(self.term.hinges), len(self._outputs) - 1, 2)

    def _at_the_largest(self, by_position: ByPosition) -> ByPosition:
        return by_position.gather(2, self._largest.expand(len(by_position), -1)[..., None])

    def _slope_by_the_key(self) -> Float[Tensor, "sample position"]:
        """A selection has none, so this is that of a softmax in its place."""
        first, second = self._function.topk(2, dim=1).values.T
        softness = _SOFTNESS * (first - second).nan_to_num(posinf=0.0).mean() + 1e-12
        shares, value = (self._function / softness).softmax(dim=1), self._outputs[-1]
        return shares * (value - (shares * value).sum(dim=1, keepdim=True)) / softness
