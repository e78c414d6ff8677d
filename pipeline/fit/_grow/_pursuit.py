"""Projection pursuit: a direction along which the labels vary, though no input or pair of inputs shows it."""

import random

import numpy as np

from pipeline.fit._grow._fit import Fit

_MOST_INPUTS = 12
_STARTS = 48
_STEPS = 8
_FIRST_FREQUENCY = 1.5  # radians per standard deviation


def strongest_wave(fit: Fit, rng: random.Random) -> tuple[float, dict[int, float]]:
    """The w at which the residual's Fourier transform is largest, as found by ascent from random starts.

    Returns what a sinusoid of w . x would take off the loss of the first part, in noise variances, and w by input.
    """
    sample = fit.sample
    inputs = list(dict.fromkeys(fit.ledger.inputs + rng.sample(sample.varying, len(sample.varying))))[:_MOST_INPUTS]
    at, residual = next(fit.parts())
    spreads = np.array([sample.spreads[variable] for variable in inputs])
    x = at.variables.inputs[inputs]
    x = ((x - x.mean(axis=1, keepdims=True)) / spreads[:, None]).astype(np.float32)
    residual = (residual - residual.mean()).astype(np.float32)
    w = np.random.default_rng(rng.getrandbits(32)).standard_normal((_STARTS, len(x)), np.float32)
    w *= _FIRST_FREQUENCY / len(x) ** 0.5
    for step in range(_STEPS):
        phase = w @ x
        cos, sin = np.cos(phase) * residual, np.sin(phase) * residual
        real, imaginary = cos.sum(axis=1, keepdims=True), sin.sum(axis=1, keepdims=True)
        power = real**2 + imaginary**2 + 1e-20
        # Near a peak the power is a Gaussian of unit width, so this is Newton's step on its logarithm.
        ascent = (imaginary * (cos @ x.T) - real * (sin @ x.T)) / power
        w += ascent / np.maximum(np.linalg.norm(ascent, axis=1, keepdims=True), 1)
        w = w[np.argsort(-power[:, 0])[: max(_STARTS >> step, 4)]]
    gain = 2 * float(power.max()) / len(residual) / fit.noise
    return gain, dict(zip(inputs, (w[0] / spreads).tolist(), strict=True))
