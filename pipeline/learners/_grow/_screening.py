"""Interaction screening: finds products of inputs that have no effect of lower order, and so no term to grow from.

Each function returns the best products less one factor, as parents for the scan to complete. `signals` holds, for each
scanned batch of the sample, the residual times the weight of a stage.
"""

import random
from itertools import combinations

import numpy as np

from pipeline.learners._grow._sample import Sample
from pipeline.splines import RISE, Factor, Product

_MOST_PAIRED = 128  # inputs, drawn anew each time from a wider table
_MOST_TRIPLED = 64
_MOST_QUADRUPLED = 12
_FEW = 16
_N_BEST = 4


def screen_pairs(sample: Sample, signals: list[np.ndarray], rng: random.Random, thorough: bool) -> list[Product]:
    """One factor of each of the best pairs. Bends are paired too where that is cheap or asked for."""
    chosen = _places(sample, _MOST_PAIRED, rng)
    shapes = 2 if thorough or len(chosen) <= _FEW else 1
    sums = np.zeros((shapes * len(chosen),) * 2)
    for contrasts, signal in zip(sample.contrasts, signals, strict=True):
        rows = contrasts[:shapes, chosen].reshape(len(sums), -1)
        sums += sample.dots(rows * signal, rows)
    parents: list[Product] = []
    for best in np.argsort(-abs(sums).max(axis=1))[:_N_BEST].tolist():
        is_bend, place = divmod(best, len(chosen))
        line = Factor(sample.varying[chosen[place]])
        middle = float(sample.sorted_inputs[line.variable, sample.sorted_inputs.shape[1] // 2])
        parents += [(line, line), (Factor(line.variable, RISE, middle),)] if is_bend else [(line,)]
    return parents


def screen_triples(sample: Sample, signals: list[np.ndarray], rng: random.Random) -> list[Product]:
    """Two factors of each of the best triples."""
    chosen = _places(sample, _MOST_TRIPLED, rng)
    sums = np.zeros((len(chosen),) * 3)
    for contrasts, signal in zip(sample.contrasts, signals, strict=True):
        rows = contrasts[0, chosen]
        for middle in range(len(chosen)):
            sums[: middle + 1, middle, middle:] += sample.dots(
                rows[: middle + 1] * (signal * rows[middle]), rows[middle:]
            )
    best = np.argsort(-abs(sums).max(axis=2), axis=None)[:_N_BEST].tolist()
    return [tuple(Factor(sample.varying[chosen[place]]) for place in divmod(flat, len(chosen))) for flat in best]


def screen_quadruples(sample: Sample, signals: list[np.ndarray], rng: random.Random) -> list[Product]:
    """Three factors of the best quadruple, and of the next best."""
    pairs = np.array(list(combinations(_places(sample, _MOST_QUADRUPLED, rng), 2)))
    sums = np.zeros((len(pairs),) * 2)
    for contrasts, signal in zip(sample.contrasts, signals, strict=True):
        rows = contrasts[0, pairs[:, 0]] * contrasts[0, pairs[:, 1]]
        sums += sample.dots(rows * signal, rows)
    best = np.argsort(-abs(sums) * (pairs[:, 1:] < pairs[:, 0]), axis=None)[:2].tolist()
    return [
        tuple(Factor(sample.varying[place]) for place in pairs[list(divmod(flat, len(pairs)))].flat[:3])
        for flat in best
    ]


def _places(sample: Sample, most: int, rng: random.Random) -> list[int]:
    return sorted(rng.sample(range(len(sample.varying)), min(most, len(sample.varying))))
