"""Weierstrass's function of one input, which is equally rough at every place and scale."""

import numpy as np


def posterior(x):  # x has the shape [sample, l, d], and lies in [-1, 1]
    u = x[:, 0, 0]
    return 0.5 + 0.22 * sum(0.5**k * np.cos(2**k * np.pi * u + k) for k in range(10))
