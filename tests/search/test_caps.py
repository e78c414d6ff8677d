"""The default sampler, on a made-up learner whose sizes are caps."""

import math
from statistics import fmean

import numpy as np
import pytest
from support import play, result_of, tiny

from pipeline.core import Setting, Sizes
from pipeline.search._caps import Tried, _are_known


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
        return fmean(min(result.root_l2 for result in results) for results in searches(6, **search))

    assert best(trials=20) < best(trials=60, sampler="random")


def test_ten_trials_meet_all_five_models_of_a_space_of_thirty_settings():
    space = {"h": [2, 4, 8, 16, 32], "I": 1, "N": 2, "L_n": [20, 40, 80, 160, 320, 640]}
    study, _ = tiny(sizes=[60], space=space, search={"trials": 10})
    assert len({result.nnz for result in play(study, [], train) if result.phase == "search"}) == 5


@pytest.mark.parametrize(
    ("h_used", "nnz", "other", "known"),
    [
        (8, 40, (8, 1, 2, 40, 8), True),
        (8, 40, (8, 1, 2, 999, 8), True),
        (8, 40, (8, 1, 2, 39, 8), False),
        (8, 40, (9, 1, 2, 100, 8), False),
        (5, 98, (64, 1, 2, 100, 8), True),
        (5, 98, (4, 1, 2, 100, 8), False),
        (5, 98, (8, 1, 2, 200, 8), False),
        (5, 40, (8, 2, 2, 100, 8), False),
    ],
)
def test_a_fit_stands_for_what_differs_only_in_caps_that_hold_it(h_used, nnz, other, known):
    assert _are_known(np.array([other]), [Tried(Setting(Sizes(8, 1, 2, 100, 8)), 0.0, h_used, nnz)]) == [known]


@pytest.mark.parametrize(("losses", "known"), [((0.5, 0.5), True), ((0.5, 0.6), False)])
def test_fits_that_came_out_alike_stand_for_what_lies_between_them(losses, known):
    tried = [Tried(Setting(Sizes(8, I, 2, 100, 8)), loss, 8, 100) for I, loss in zip((1, 3), losses, strict=True)]
    assert _are_known(np.array([(8, 2, 2, 100, 8)]), tried) == [known]
