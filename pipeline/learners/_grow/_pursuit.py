"""Projection pursuit, widened: finds a summary of several inputs that the residual follows.

A summary is a linear form, a maximum or a box. Term by term, each is reached only through many steps that look poor.
"""

import random
from typing import NamedTuple

import numpy as np

from pipeline.learners._grow._fit import Fit
from pipeline.splines import STEP, Factor, Product

_MOST_INPUTS = 12
_STARTS = 48
_STEPS = 8
_FIRST_FREQUENCY = 1.5  # radians per standard deviation
_LONGEST_MAXIMUM = 8
_BOX_EDGES = np.arange(1, 10) / 10
_MOST_SIDES = 5
_LEAST_SIDE_GAIN = 20.0
_SHARPNESS = 10.0


class Summary(NamedTuple):
    gain: float  # in noise variances, on the sample's first batch
    weights: list[tuple[int, float]]  # on centred inputs


class Pursuit:
    """Searches for each kind of summary among the inputs that `guide` uses, and others drawn at random."""

    def __init__(self, fit: Fit, guide: Fit, rng: random.Random) -> None:
        sample, at = fit.sample, fit.first
        _, y, weights = sample.batches[0]
        residual = y - at.output
        residual -= np.average(residual, weights=weights)
        if weights is not None:
            residual *= weights / np.square(weights).mean() ** 0.5
        inputs = dict.fromkeys(guide.structure.inputs + rng.sample(sample.varying, len(sample.varying)))
        self._inputs, self._seed = list(inputs)[:_MOST_INPUTS], rng.getrandbits(32)
        self._spreads = np.array([sample.spreads[variable] for variable in self._inputs])
        x = at.variables.inputs[self._inputs]
        self._centres = x.mean(axis=1)
        self._x = ((x - self._centres[:, None]) / self._spreads[:, None]).astype(np.float32)
        self._signal = (residual / fit.noise**0.5).astype(np.float32)

    def wave(self) -> Summary:
        """The linear form along which a sinusoid fits best: the Fourier transform's peak, by multi-start ascent."""
        x = self._x
        w = np.random.default_rng(self._seed).standard_normal((_STARTS, len(x)), np.float32)
        w *= _FIRST_FREQUENCY / len(x) ** 0.5
        for step in range(_STEPS):
            phase = w @ x
            cos, sin = np.cos(phase) * self._signal, np.sin(phase) * self._signal
            real, imaginary = cos.sum(axis=1, keepdims=True), sin.sum(axis=1, keepdims=True)
            power = real**2 + imaginary**2 + 1e-20
            # Near a peak the power is a Gaussian of unit width, so this is Newton's step on its logarithm.
            ascent = (imaginary * (cos @ x.T) - real * (sin @ x.T)) / power
            w += ascent / np.maximum(np.linalg.norm(ascent, axis=1, keepdims=True), 1)
            w = w[np.argsort(-power[:, 0])[: max(_STARTS >> step, 4)]]
        weights = zip(self._inputs, (w[0] / self._spreads).tolist(), strict=True)
        return Summary(2 * float(power.max()) / x.shape[1], list(weights))

    def maximum(self) -> Summary:
        """The maximum of signed inputs that fits best. Inputs are added greedily while a line in it gains more."""
        signed = np.vstack([self._x, -self._x])
        chosen = [int(np.argmax(self._gains(np.maximum(signed, 0))))]
        highest, gain = signed[chosen[0]], 0.0
        while len(chosen) < _LONGEST_MAXIMUM:
            gains = self._gains(wider := np.maximum(highest, signed))
            if not gains[best := int(np.argmax(gains))] > gain or best in chosen:
                break
            chosen.append(best)
            highest, gain = wider[best], float(gains[best])
        weights = np.concatenate([1 / self._spreads, -1 / self._spreads]).tolist()
        return Summary(gain, [(self._inputs[place % len(self._inputs)], weights[place]) for place in chosen])

    def box(self) -> tuple[float, Product]:
        """The box that fits best, as its gain and a product of steep steps. Thresholds are added greedily."""
        edges = np.quantile(self._x[:, :512], _BOX_EDGES, axis=1).T.astype(np.float32)
        above = (self._x[:, None, :] > edges[:, :, None]).reshape(edges.size, -1)
        sides = np.vstack([above, ~above]).astype(np.float32)
        inside, gain, steps = np.ones_like(self._signal), 0.0, []
        for _ in range(_MOST_SIDES):
            counts = sides @ inside
            gains = np.square(sides @ (inside * self._signal)) / (counts * (1 - counts / len(inside)) + 1)
            if not gains[best := int(np.argmax(gains))] > gain + _LEAST_SIDE_GAIN:
                break
            below, place, edge = np.unravel_index(best, (2, *edges.shape))
            knot = self._centres[place] + self._spreads[place] * edges[place, edge]
            slope = (-_SHARPNESS if below else _SHARPNESS) / self._spreads[place]
            steps.append(Factor(self._inputs[place], STEP, float(knot), float(slope)))
            inside, gain = inside * sides[best], float(gains[best])
        return (gain if len(steps) > 1 else 0.0), tuple(steps)

    def _gains(self, rows: np.ndarray) -> np.ndarray:
        return np.square(rows @ self._signal) / (rows.var(axis=1) * rows.shape[1] + 1e-6)
