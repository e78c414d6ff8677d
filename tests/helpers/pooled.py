"""Random pooled terms, and their values by the definition."""

import numpy as np

from pipeline.splines import Filter, Pool, Pooled, Tap


def random_term(rng, l, d, padding=None):
    """With `padding`, windows fit into the first half of a sequence."""
    reach = rng.integers(min(3, (l - 1) // (4 if padding else 2)) + 1)

    def one():
        taps = {Tap(int(rng.integers(-reach, reach + 1)), int(rng.integers(d))) for _ in range(rng.integers(1, 5))}
        return Filter(tuple((tap, rng.normal()) for tap in sorted(taps)), rng.normal())

    pool, shared = Pool(rng.choice(list(Pool))), one()
    hinges = [(rng.normal(), one()) for _ in range(rng.integers(3))]
    hinges += [(rng.normal(), shared.scaled(sign, rng.normal())) for sign in (1, -1)][: 2 * rng.integers(2)]
    products = tuple((one(), one()) for _ in range(rng.integers(2)))
    # Without a linear part a selection would have ties, at which rounding decides.
    linear = one() if pool is Pool.select or rng.random() < 0.6 or not (hinges or products) else Filter()
    value = one() if pool is Pool.select else Filter()
    return Pooled(pool, linear, tuple(hinges), products, value, not padding and rng.random() < 0.3, padding)


def pooled_directly(term, x):
    l, (low, high), values = x.shape[1], term.reach, []
    for series in x:

        def at(one, t, series=series):
            return one.bias + sum(
                weight * series[(t + offset) % l, channel] for (offset, channel), weight in one.weights
            )

        def function(t):
            hinges = sum(coefficient * max(at(hinge, t), 0) for coefficient, hinge in term.hinges)
            return at(term.linear, t) + hinges + sum(at(first, t) * at(second, t) for first, second in term.products)

        length = sum(at(term.padding, t) < 0.5 for t in range(l)) if term.padding else l
        positions = range(l) if term.wraps else range(-low, max(length - high, 1 - low))
        if term.pool is Pool.select:
            values.append(at(term.value, max(positions, key=function)))
        else:
            values.append((sum if term.pool is Pool.sum else max)(map(function, positions)))
    return np.array(values)


def with_padding(x, rng):
    """A last channel that marks the padding, as after scaling, and the filter that reads it."""
    is_padding = np.arange(x.shape[1]) >= rng.integers(x.shape[1] + 1, size=(len(x), 1))
    return np.dstack([x, 2.5 * is_padding - 0.5]), Filter(((Tap(0, x.shape[2]), 0.4),), 0.2)
