"""An encoder's pooled terms in the user's units, scaled as a person would write them.

A filter loses its bias and its scale, so that all hinges, maxima and minima of one filter share it. A term then loses
its own constant and scale to the stages that read it.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from pipeline.encoder import SparseWeights
from pipeline.explain._algebra import RAMP, Reduced, Sum, combined, constant, total, varying
from pipeline.explain._inputs import Channel, Indicator, Input, Number, Response, reach_of
from pipeline.splines import FALL, LINE, RISE, Factor, Filter, Pool, Pooled, Product, Tap, unpooled

_BALANCED = 0.25  # a filter whose weights add up to less than this share of their sizes begins with a positive one


class Term(NamedTuple):
    """The encoder's value is scale * reduced + shift."""

    reduced: Reduced
    scale: float
    shift: float


class Parts(NamedTuple):
    terms: dict[int, Term]  # by the column that holds each at position 0
    stages: SparseWeights


class _Line(NamedTuple):
    """slope * variable + bias. A filter without taps has no variable."""

    variable: int | None
    slope: float
    bias: float


class PooledReader:
    """Adds the channels and the filters that it meets to `inputs`. The encoders of a model share them."""

    def __init__(self, inputs: list[Input], channels: Sequence[Channel | None], seq_len: int) -> None:
        self.inputs, self.channels, self.seq_len = inputs, channels, seq_len
        self._variables: dict[object, int] = {}
        self._unbiased = cache(self._unbiased_line)  # many hinges read each filter

    def parts(self, encoder: SparseWeights) -> Parts | None:
        """None if it pools nothing, or pools a channel that is scaled differently at different positions."""
        if encoder.architecture.seq_len != self.seq_len or not (found := unpooled(encoder, len(self.channels))):
            return None
        filters = (one for term in found.terms.values() for one in (*term.filters(), term.padding or Filter()))
        if not all(self.channels[tap.channel] for one in filters for tap, weight in one.weights if weight):
            return None
        for slot, channel in enumerate(self.channels):
            if channel and channel.sources:
                self._variable(slot, channel)  # so that they are listed in the token's order
        return Parts({column: self._term(term) for column, term in reversed(found.terms.items())}, found.stages)

    def _term(self, term: Pooled) -> Term:
        (low, high), padding = term.reach, Sum()
        if term.padding:
            at_the_end = tuple((tap._replace(offset=high), weight) for tap, weight in term.padding.weights)
            padding = dict.fromkeys(varying(total([self._hinge(1, Filter(at_the_end, term.padding.bias - 0.5))])), 1.0)
        positions = range(self.seq_len) if term.wraps else range(-low, self.seq_len - high)
        function = total(self._function(term))
        if term.pool is Pool.sum:
            shift = 0.0 if padding else function.pop((), 0.0) * len(positions)
            scale = next(iter(shown.values())) if len(shown := varying(function)) == 1 else 1.0
            function = {product: coefficient / scale for product, coefficient in function.items()}
            return Term(Reduced("sum", function, None, padding, positions, term.wraps), scale, shift)
        function, scale, shift = _standardised(function)
        reduced = Reduced("largest" if scale > 0 else "smallest", function, None, padding, positions, term.wraps)
        if term.pool is Pool.max:
            return Term(reduced, scale, shift)
        value, scale, shift = _standardised(self._linear(term.value))
        return Term(reduced._replace(value=value), scale, shift)

    def _function(self, term: Pooled) -> Iterator[tuple[Product, float]]:
        yield from self._linear(term.linear).items()
        yield from _with_ramps([self._hinge(coefficient, hinge) for coefficient, hinge in term.hinges])
        for pair in term.products:
            lines = [self._line(one) for one in pair]
            factors = (Factor(name, LINE, -bias / slope) for name, slope, bias in lines if name is not None)
            yield tuple(sorted(factors)), math.prod(bias if name is None else slope for name, slope, bias in lines)

    def _linear(self, one: Filter) -> Sum:
        name, slope, bias = self._line(one)
        return combined([(1.0, constant(bias)), (slope, {} if name is None else {(Factor(name),): 1.0})])

    def _hinge(self, coefficient: float, one: Filter) -> tuple[Product, float]:
        name, slope, bias = self._line(one)
        if name is None:
            return (), coefficient * max(bias, 0.0)
        return (Factor(name, RISE if slope > 0 else FALL, -bias / slope),), coefficient * abs(slope)

    def _line(self, one: Filter) -> _Line:
        name, slope, bias = self._unbiased(one.weights)
        return _Line(name, slope, bias + one.bias)

    def _unbiased_line(self, weights: tuple[tuple[Tap, float], ...]) -> _Line:
        """The tap that matters most to the encoder gets the weight 1 or -1."""
        taps, sizes, bias, of_symbols = [], [], 0.0, True
        for (offset, slot), weight in weights:
            if weight and (channel := self.channels[slot]) and channel.sources:
                slope, at_zero = _as_the_encoder_sees(channel)
                taps.append((self._variable(slot, channel), offset, weight * slope))
                sizes.append(weight)
                bias += weight * at_zero
                of_symbols &= isinstance(channel.sources[0], Indicator)
        if not taps:
            return _Line(None, 0.0, bias)
        lead = sum(sizes) if abs(sum(sizes)) > _BALANCED * sum(map(abs, sizes)) else sizes[0]
        if of_symbols and len(taps) > 1:  # a motif is what the encoder looks for, so it stays the right way up
            lead = 1.0
        # The first of those that are equal but for rounding, so that every multiple of a filter chooses alike.
        most = next(place for place, size in enumerate(sizes) if abs(size) > (1 - 1e-9) * max(map(abs, sizes)))
        scale = math.copysign(taps[most][2], lead)
        taps = [(name, offset, weight / scale) for name, offset, weight in taps]
        ends = [sorted(weight * end for end in reach_of(self.inputs[name])) for name, _, weight in taps]
        reach = sum(low for low, _ in ends), sum(high for _, high in ends)
        key = tuple((name, offset, f"{weight:.10e}") for name, offset, weight in taps)
        return _Line(self._variable(key, Response(tuple(taps), reach, math.hypot(*sizes) / abs(scale))), scale, bias)

    def _variable(self, key: object, source: Input) -> int:
        if key not in self._variables:
            self._variables[key] = len(self.inputs)
            self.inputs.append(source)
        return self._variables[key]


def _as_the_encoder_sees(channel: Channel) -> tuple[float, float]:
    """The slope of a channel's scaled value, and that value at 0."""
    source = channel.sources[0]
    if isinstance(source, Number):
        return source.unit / source.spread, (source.origin - source.centre) / source.spread
    return source.on - source.off, source.off


def _standardised(function: Sum) -> tuple[Sum, float, float]:
    """Without its constant, and with a positive term. Then the scale and the shift that give it back."""
    shown = varying(function)
    scale = next(iter(shown.values())) if len(shown) == 1 else -1.0 if max(shown.values(), default=1) < 0 else 1.0
    return {product: coefficient / scale for product, coefficient in shown.items()}, scale, function.get((), 0.0)


def _with_ramps(hinges: list[tuple[Product, float]]) -> Iterator[tuple[Product, float]]:
    """Two hinges of a filter whose slopes cancel are a ramp from 0 to 1, and the sum of that is a count."""
    waiting: dict[tuple[int, int, str], list[tuple[Factor, float]]] = {}
    for product, coefficient in hinges:
        if not product:
            yield product, coefficient
            continue
        (hinge,) = product
        if not (others := waiting.get((*hinge[:2], f"{-coefficient:.10e}"))):
            waiting.setdefault((*hinge[:2], f"{coefficient:.10e}"), []).append((hinge, coefficient))
            continue
        pair = sorted([others.pop(), (hinge, coefficient)], reverse=hinge.shape == FALL)
        (start, slope), (end, _) = pair
        yield (Factor(hinge.variable, RAMP, start.knot, end.knot),), slope * abs(end.knot - start.knot)
    yield from (((hinge,), coefficient) for lone in waiting.values() for hinge, coefficient in lone)
