"""Interaction screening: finds products of inputs that have no effect of lower order, and so no term to grow from.

A screen of products returns the best less one factor, as parents for the scan to complete. It correlates them with a
signal, the residual times `weight`, which is the column of a stage's constant.
"""

import random
from itertools import combinations

import numpy as np

from pipeline.learners._grow._backend import Block, Rows
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._sample import Sample
from pipeline.splines import RISE, Columns, Factor, Product

_MOST_PAIRED = 128  # inputs, drawn anew each time from a wider table
_MOST_TRIPLED = 64
_MOST_QUADRUPLED = 12
_FEW = 16
_N_BEST = 4


def screen_inputs(fit: Fit, parents: Columns) -> np.ndarray:
    """For each varying input, the most that its trend or its bend gains as a factor of any parent."""

    def add(block: Block, fits: Rows, squares: Rows) -> None:
        rows, _ = block.columns(parents)
        fits += block.dots(block.signals(rows), block.contrasts.reshape(fits.shape[1], -1))
        squares += block.squares(rows)

    n_parents, n_inputs = len(parents.terms), len(fit.sample.varying)
    fits, squares = fit.sums(add, np.zeros((n_parents, 2 * n_inputs), np.float32), np.zeros(n_parents), scanned=True)
    return (np.square(fits) / (squares[:, None] + 1e-30)).reshape(-1, n_inputs).max(axis=0)


def screen_pairs(fit: Fit, weight: Columns, rng: random.Random, thorough: bool) -> list[Product]:
    """One factor of each of the best pairs. Bends are paired too where that is cheap or asked for."""
    sample, chosen = fit.sample, _places(fit.sample, _MOST_PAIRED, rng)
    shapes = 2 if thorough or len(chosen) <= _FEW else 1

    def add(block: Block, sums: Rows) -> None:
        rows = block.contrasts[:shapes, chosen].reshape(len(sums), -1)
        sums += block.dots(rows * _signal(block, weight), rows)

    (sums,) = fit.sums(add, np.zeros((shapes * len(chosen),) * 2), scanned=True)
    parents: list[Product] = []
    for best in np.argsort(-abs(sums).max(axis=1))[:_N_BEST].tolist():
        is_bend, place = divmod(best, len(chosen))
        line = Factor(sample.varying[chosen[place]])
        middle = sample.contrasts.median(line.variable)
        parents += [(line, line), (Factor(line.variable, RISE, middle),)] if is_bend else [(line,)]
    return parents


def screen_triples(fit: Fit, weight: Columns, rng: random.Random) -> list[Product]:
    """Two factors of each of the best triples."""
    sample, chosen = fit.sample, _places(fit.sample, _MOST_TRIPLED, rng)

    def add(block: Block, sums: Rows) -> None:
        rows, signal = block.contrasts[0, chosen], _signal(block, weight)
        for middle in range(len(chosen)):
            left = rows[: middle + 1] * (signal * rows[middle])
            sums[: middle + 1, middle, middle:] += block.dots(left, rows[middle:])

    (sums,) = fit.sums(add, np.zeros((len(chosen),) * 3), scanned=True)
    best = np.argsort(-abs(sums).max(axis=2), axis=None)[:_N_BEST].tolist()
    return [tuple(Factor(sample.varying[chosen[place]]) for place in divmod(flat, len(chosen))) for flat in best]


def screen_quadruples(fit: Fit, weight: Columns, rng: random.Random) -> list[Product]:
    """Three factors of the best quadruple, and of the next best."""
    sample, pairs = fit.sample, np.array(list(combinations(_places(fit.sample, _MOST_QUADRUPLED, rng), 2)))
    firsts, seconds = pairs.T.tolist()

    def add(block: Block, sums: Rows) -> None:
        rows = block.contrasts[0, firsts] * block.contrasts[0, seconds]
        sums += block.dots(rows * _signal(block, weight), rows)

    (sums,) = fit.sums(add, np.zeros((len(pairs),) * 2), scanned=True)
    best = np.argsort(-abs(sums) * (pairs[:, 1:] < pairs[:, 0]), axis=None)[:2].tolist()
    return [
        tuple(Factor(sample.varying[place]) for place in pairs[list(divmod(flat, len(pairs)))].flat[:3])
        for flat in best
    ]


def _signal(block: Block, weight: Columns) -> Rows:
    return block.signals(block.columns(weight)[0][0])


def _places(sample: Sample, most: int, rng: random.Random) -> list[int]:
    return sorted(rng.sample(range(len(sample.varying)), min(most, len(sample.varying))))
