import pytest

from pipeline.core import OPEN_SIZES, Mode, Sizes
from pipeline.learners import Gradient, Grow, Workload

NARROW, WIDE = (4, 2), (16, 16)
SIZES = Sizes(n_heads=16, n_copies=2, n_layers=4, max_nonzeros=512, d_ff=32)


def estimate_cost(learner, shape, n_samples, sizes, mode=Mode.use_up):
    return learner.cost(Workload(n_samples, *shape, 1, 20_000, 100_000, 0), sizes, mode)


@pytest.mark.parametrize("learner", [Grow(), Gradient()])
def test_open_sizes_cost_what_the_learner_would_choose(learner):
    assert 0.1 < estimate_cost(learner, NARROW, 4000, OPEN_SIZES, Mode.at_most).seconds < 10


@pytest.mark.parametrize("learner", [Grow(), Gradient()])
def test_more_inputs_and_larger_sizes_cost_more(learner):
    cost = estimate_cost(learner, NARROW, 4000, SIZES)
    larger = Sizes(*(4 * size for size in SIZES))
    for other in (estimate_cost(learner, WIDE, 4000, SIZES), estimate_cost(learner, NARROW, 4000, larger)):
        assert other.seconds > cost.seconds
        assert other.gigabytes > cost.gigabytes


def test_grow_pays_for_rows_and_gradient_for_steps():
    def seconds(learner, n_samples):
        return estimate_cost(learner, NARROW, n_samples, SIZES).seconds

    assert seconds(Grow(), 10**6) == pytest.approx(10 * seconds(Grow(), 10**5), rel=0.05)
    assert seconds(Gradient(), 10**6) == seconds(Gradient(), 10**3)
    assert seconds(Gradient(steps=200), 1000) == pytest.approx(2 * seconds(Gradient(steps=100), 1000))


@pytest.mark.parametrize(
    ("binding", "idle"),
    [
        (SIZES, {"max_nonzeros": 10**6}),
        (SIZES._replace(max_nonzeros=40), {"n_heads": 10**4}),
        (SIZES._replace(n_layers=2), {"n_copies": 50}),
    ],
)
def test_a_cap_that_grow_cannot_reach_costs_nothing(binding, idle):
    assert estimate_cost(Grow(), NARROW, 4000, binding._replace(**idle)) == estimate_cost(Grow(), NARROW, 4000, binding)
