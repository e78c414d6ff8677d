"""A pooled term's parameters, its complexity penalty, and the same term with a part more or less."""

from collections.abc import Mapping, Sequence

from pipeline.splines import Filter, Pool, Pooled, Tap

# In units of deviance. The best of m choices takes about 2 log m off it by chance.
TERM = 12.0
TAP = 10.0
UNIT = 5.0  # a hinge or a product, beside its taps

Place = tuple[int, Tap | None]
"""A filter's number, and one of its taps or else its bias."""


def penalty(term: Pooled) -> float:
    """A tap that another of its filters has already is hardly a choice."""
    taps = [tap for one in term.filters() for tap, _ in one.weights]
    return TERM + TAP * (len(taps) + len(set(taps))) / 2 + UNIT * (len(term.hinges) + len(term.products))


def parameters(term: Pooled) -> dict[Place, float]:
    """Those that are fitted. Where a scale is redundant, the largest weight that it multiplies is held."""
    filters = list(term.filters())
    weights: dict[Place, float] = {
        (place, tap): weight for place, one in enumerate(filters) for tap, weight in one.weights
    }
    first_factors, value = range(1 + len(term.hinges), len(filters) - 1, 2), len(filters) - 1
    scaled_together = [[place] for place in (*first_factors, value)] + [set(range(value)) - set(first_factors)]
    for group in scaled_together:
        if members := [key for key in weights if key[0] in group]:
            del weights[max(members, key=lambda key: abs(weights[key]))]
    return {**weights, **{(place, None): filters[place].bias for place in range(1, value)}}


def with_values(term: Pooled, values: Mapping[Place, float]) -> Pooled:
    """A tap may be new. One whose value is 0 goes, and with it any hinge or product that it leaves empty."""
    filters = []
    for place, one in enumerate(term.filters()):
        weights = dict(one.weights) | {tap: value for (at, tap), value in values.items() if at == place and tap}
        kept = tuple(sorted((tap, weight) for tap, weight in weights.items() if weight))
        filters.append(Filter(kept, values.get((place, None), one.bias)))
    return aligned(_with_filters(term, filters))


def aligned(term: Pooled) -> Pooled:
    """With its windows beginning at its first tap, so that none is left out for nothing."""
    first = min(tap.offset for one in term.filters() for tap, _ in one.weights)
    if not first:
        return term
    filters = [
        one._replace(weights=tuple((Tap(offset - first, channel), weight) for (offset, channel), weight in one.weights))
        for one in term.filters()
    ]
    return _with_filters(term, filters)


def of_taps(*weights: tuple[Tap, float], bias: float = 0.0) -> Filter:
    return Filter(tuple(sorted(weights)), bias)


def largest(function: Filter) -> Pooled:
    return Pooled(Pool.max, function._replace(bias=0.0))


def sum_above(function: Filter, threshold: float) -> Pooled:
    return Pooled(Pool.sum, hinges=((1.0, function.scaled(1.0, -threshold)),))


def _with_filters(term: Pooled, filters: Sequence[Filter]) -> Pooled:
    linear, *units, value = filters
    hinges = zip((coefficient for coefficient, _ in term.hinges), units, strict=False)
    factors = units[len(term.hinges) :]
    return term._replace(
        linear=linear,
        hinges=tuple((coefficient, one) for coefficient, one in hinges if one.weights),
        products=tuple((a, b) for a, b in zip(factors[::2], factors[1::2], strict=True) if a.weights and b.weights),
        value=value,
    )
