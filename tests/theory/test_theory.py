import math

import numpy as np
import pytest

from pipeline.core import Sizes
from pipeline.theory import Constraint, Input, Node, log_covering_bound, vc_bound


@pytest.mark.parametrize(
    ("pairs", "n", "sizes"),
    [
        ([(1, 1)], 500, Sizes(8, 7, 21, 307, 18)),
        ([(2, 2)], 32_000, Sizes(32, 11, 99, 13_666, 66)),
        ([(1, 2)], 2000, Sizes(45, 8, 40, 5168, 92)),
        ([(2, 4)], 128_000, Sizes(358, 12, 204, 395_817, 718)),
        ([(2, 1)], 100_000, Sizes(10, 12, 60, 2651, 22)),  # the power is exactly 10
        ([(2, 1), (1, 2)], 2000, Sizes(45, 8, 72, 10_335, 92)),  # the largest p and the largest K, of any pair
    ],
)
def test_prescription(pairs, n, sizes):
    assert Constraint(tuple(pairs)).prescribe(n) == sizes


@pytest.mark.parametrize(
    ("pair", "n", "sizes", "bound"),
    [
        ((1, 1), 500, Sizes(8, 7, 21, 16_128, 18), 30.2),
        ((1, 1), 8000, Sizes(20, 9, 27, 51_840, 42), 36.3),
        ((1, 1), 128_000, Sizes(51, 12, 36, 176_256, 104), 32.3),
        ((2, 2), 2000, Sizes(13, 8, 72, 89_856, 28), 34.9),
        ((2, 2), 32_000, Sizes(32, 11, 99, 304_128, 66), 35.2),
        ((1, 2), 500, Sizes(23, 7, 35, 92_736, 48), 50.8),
        ((1, 2), 32_000, Sizes(179, 11, 55, 1_134_144, 360), 83.5),
        ((2, 4), 8000, Sizes(90, 9, 153, 1_399_680, 182), 76.8),
        ((2, 4), 128_000, Sizes(358, 12, 204, 7_423_488, 718), 86.0),
    ],
)
def test_theorem_2_and_the_bound(pair, n, sizes, bound):
    constraint = Constraint((pair,))
    assert constraint.approximation_sizes(n) == sizes
    assert constraint.bound(n) == pytest.approx(bound, abs=0.05)


@pytest.mark.parametrize(("pair", "last"), [((1, 1), 93), ((2, 2), 4912), ((1, 2), 57_826)])
def test_the_budget_exceeds_the_samples_until(pair, last):
    prescribe = Constraint((pair,)).prescribe
    assert prescribe(last).max_nonzeros > last
    assert prescribe(last + 1).max_nonzeros <= last + 1


@pytest.mark.parametrize(("pair", "peak"), [((1, 1), math.exp(9)), ((2, 4), math.exp(12))])
def test_the_bound_rises_before_it_falls(pair, peak):
    bound = Constraint((pair,)).bound
    assert bound(int(0.99 * peak)) < bound(int(peak)) > bound(int(1.01 * peak))


def test_the_hardest_pair_sets_the_exponents():
    constraint = Constraint(((2, 1), (1, 2)))
    assert (constraint.growth_exponent, constraint.rate_exponent) == (1 / 2, -1 / 4)
    assert constraint.rate(10_000) == pytest.approx(0.1)


def test_theorem_2_takes_the_integer_part_of_the_largest_p_and_the_largest_K():
    assert Constraint(((2.5, 1), (1, 2))).approximation_sizes(100) == Sizes(10, 5, 5 * 9, 144 * 3 * 2 * 5 * 10, 22)
    assert Constraint(((1, 1),)).meets_theorem_2
    assert not Constraint(((2, 1), (0.5, 1))).meets_theorem_2


def test_a_constant_I_is_the_number_of_functions():
    inner = [Node(np.abs, 1, (Input(token, 0),)) for token in range(2)]
    constraint = Node(np.multiply, 2, tuple(inner)).constraint
    assert constraint.approximation_sizes(1000, constraint.n_functions) == Sizes(10, 3, 27, 144 * 3 * 2 * 3 * 10, 22)
    assert Constraint(((1, 1),)).n_functions is None


def test_capacity_bounds():
    sizes = Sizes(n_heads=4, n_copies=50, n_layers=3, max_nonzeros=100, d_ff=10)
    assert vc_bound(sizes, seq_len=4) == pytest.approx(900 * math.log(10))
    assert vc_bound(sizes, seq_len=16) == pytest.approx(900 * math.log(16))
    assert log_covering_bound(sizes, 4, radius=0.01) == pytest.approx(900 * math.log(10) * math.log(100))
    assert log_covering_bound(sizes, 4, radius=0.01, d_k=32) == pytest.approx(900 * math.log(32) * math.log(100))
    with pytest.raises(ValueError, match="between 0 and 1/2"):
        log_covering_bound(sizes, 4, radius=0.5)
