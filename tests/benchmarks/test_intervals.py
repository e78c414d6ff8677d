"""The benchmark of coverage, which calls private parts of the analysis."""

import runpy
from pathlib import Path

import numpy as np
import pytest


def test_a_pool_without_noise_gives_its_own_slopes():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "intervals.py"))
    best = {n: heads.index(h) for (n, heads), h in zip(script["HEADS"].items(), (2, 4, 8), strict=True)}
    squares = {n: np.full((len(heads), 5), 2 / n) for n, heads in script["HEADS"].items()}
    for n, place in best.items():
        squares[n][place] /= 2
    slopes = script["slopes"]({n: (one, one) for n, one in squares.items()}, best, dict.fromkeys(best, np.arange(5)))
    expected = {"h": 0.5, "root_l2": -0.5, "excess_risk": -1}
    assert {name: slope[0] for name, slope in slopes.items()} == pytest.approx(expected)
