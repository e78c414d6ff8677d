import pytest

from pipeline.core import Sizes
from pipeline.theory import Constraint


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


def test_the_hardest_pair_sets_the_exponents():
    constraint = Constraint(((2, 1), (1, 2)))
    assert (constraint.growth_exponent, constraint.rate_exponent) == (1 / 2, -1 / 4)
