"""The default sampler, on a made-up learner whose sizes are caps."""

import math
from statistics import fmean

import pytest
from support import play, result_of, tiny

from pipeline.core import Setting, Sizes
from pipeline.search._caps import Tried


def train(spec):
    """Five nonzeros a term. The best model has eleven terms in each of two stages."""
    h, I, _, L_n, _ = spec.sizes
    terms = min(h * I, L_n // 5)
    error = 0.1 * (1 + math.log(terms / 22) ** 2 + 0.2 * abs(I - 2))
    return result_of(spec, error, nnz=5 * terms, h_used=math.ceil(terms / I))


def searches(seeds, **search):
    studies = [tiny(sizes=[60], space={}, theorem=False, seeds=1, search=search, seed=seed)[0] for seed in range(seeds)]
    return [[result for result in play(study, [], train) if result.phase == "search"] for study in studies]


def test_twenty_trials_do_better_than_sixty_random_ones():
    def best(**search):
        return fmean(min(result.score for result in results) for results in searches(6, **search))

    assert best(trials=20) < best(trials=60, sampler="random")


def test_no_trial_is_spent_on_a_cap_that_was_idle():
    space = {"h": [2, 4, 8, 16, 32], "I": 1, "N": 2, "L_n": [20, 40, 80, 160, 320, 640]}
    study, _ = tiny(sizes=[60], space=space, search={"trials": 9})
    results = [result for result in play(study, [], train) if result.phase == "search"]
    tried = [Tried(result.setting, 0.0, result.h_used, result.nnz) for result in results]
    assert not any(earlier.covers(tried[place].setting) for place in range(3, 9) for earlier in tried[:place])


@pytest.mark.parametrize(
    ("h_used", "nnz", "other", "covered"),
    [
        (8, 40, Sizes(8, 1, 2, 60, 8), True),
        (8, 40, Sizes(8, 1, 2, 45, 8), False),
        (8, 40, Sizes(9, 1, 2, 100, 8), False),
        (5, 98, Sizes(64, 1, 2, 100, 8), True),
        (5, 98, Sizes(5, 1, 2, 100, 8), False),
        (5, 98, Sizes(8, 1, 2, 200, 8), False),
        (5, 40, Sizes(8, 2, 2, 100, 8), False),
    ],
)
def test_a_fit_covers_what_differs_only_in_its_idle_caps(h_used, nnz, other, covered):
    assert Tried(Setting(Sizes(8, 1, 2, 100, 8)), 0.0, h_used, nnz).covers(Setting(other)) == covered
