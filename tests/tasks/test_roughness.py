"""The rough series is as hard to approximate as its (p, K) says, and stays a probability."""

import tracemalloc
from functools import reduce

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.optimize import minimize

from pipeline.tasks._rough import RoughTask, SmoothTask
from pipeline.tasks._series import Series

GRID_POINTS = {1: 2048, 2: 192, 3: 40}
PER_AXIS = {1: [8, 12, 16, 24, 32, 48, 64], 2: [8, 10, 12, 16, 20, 24], 3: [8, 10, 12, 14, 16]}


def approximation_slope(task):
    """Of the L2 distance from m to the quadratic tensor splines on h cells, against h.

    Cells, since the error follows the mesh width. Each axis has two more coefficients than cells.
    """
    node = task.hierarchy(1000, 0)
    K = len(node.arguments)
    axis = (2 * np.arange(GRID_POINTS[K]) + 1) / GRID_POINTS[K] - 1
    m, errors = node.function(*np.meshgrid(*[axis] * K, sparse=True)), []
    for size in PER_AXIS[K]:
        knots = np.pad(np.linspace(-1, 1, size - 1), 2, mode="edge")
        basis = np.linalg.qr(BSpline.design_matrix(axis, knots, 2).toarray())[0]
        coefficients = reduce(lambda values, _, basis=basis: np.tensordot(values, basis, (0, 0)), range(K), m)
        errors.append(np.sqrt((m**2).sum() - (coefficients**2).sum()))
    return np.polyfit(K * np.log(np.array(PER_AXIS[K]) - 2), np.log(errors), 1)[0]


@pytest.mark.parametrize("K", [1, 2, 3])
@pytest.mark.parametrize("p", [1, 2])
def test_the_approximation_error_falls_like_h_to_the_minus_p_over_K(p, K):
    assert approximation_slope(RoughTask(kind="rough", p=p, K=K)) == pytest.approx(-p / K, rel=0.1)


def test_the_control_falls_at_the_order_of_the_splines_instead():
    assert approximation_slope(SmoothTask(kind="smooth")) == pytest.approx(-3, rel=0.1)


def test_three_inputs_follow_the_definition():
    k = np.indices((33, 33, 33)).reshape(3, -1)
    q, radius = 33 * 33 * k[0] + 33 * k[1] + k[2], np.sqrt((k**2).sum(axis=0))
    sign = np.where(q**2 * ((np.sqrt(5) - 1) / 2) % 1 < 0.5, 1, -1)
    coefficients = np.where(radius >= 3, sign * np.sqrt(0.5) ** (k == 0).sum(axis=0) / (radius + (q == 0)) ** 2.5, 0)
    x = np.random.default_rng(0).uniform(-1, 1, (6, 4, 2))
    u = (x[:, [0, 2, 3], [0, 0, 1]] + 1) / 2
    terms = np.cos(np.pi * u[:, :, None] * k).prod(axis=1)
    factors = (RoughTask(kind="rough", K=3).posterior(x) - 0.5) / (terms @ coefficients)
    assert factors == pytest.approx([abs(factors[0])] * 6)


@pytest.mark.parametrize(("p", "K"), [(0.01, 1), (0.01, 2), (0.01, 3), (2, 3), (10, 3)])
def test_the_largest_value_between_the_grid_points_is_the_amplitude_too(p, K):
    series, x = Series(p, K, function=1), np.random.default_rng(0).uniform(-1, 1, (K, 20_000))
    starts = x.T[np.argsort(-abs(series(*x)))[:4]]
    assert 0.4 < max(-minimize(lambda z: -abs(series(*z)), start).fun for start in starts) < 0.46


def test_memory_does_not_grow_with_the_rows_times_the_frequencies():
    series, x = Series(1, 3), np.zeros((3, 30_000))
    series(*x[:, :1])
    tracemalloc.start()
    series(*x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # all rows at once would take 260 MB
