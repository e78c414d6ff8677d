"""Which cross-validated trial wins."""

from functools import partial

import numpy as np

from pipeline.core import OPEN_SIZES, Sizes
from pipeline.study import Objective
from pipeline.study._selection import select
from pipeline.trial import TrialResult, TrialSpec

ROWS = np.random.default_rng(0).uniform(0.05, 0.25, 20)
NOISE = np.resize([1.0, -1.0], 20)

lowest_score, sparsest_of_the_best = (
    partial(select, objective=Objective("brier"), has_folds=has) for has in (False, True)
)


def trial(nnz, blocks, h=None, penalty=None):
    spec = TrialSpec("search", 100, Sizes(h, 1, 1, 999, 8) if h else OPEN_SIZES, penalty=penalty)
    return TrialResult.of(spec, status="complete", nnz=nnz, brier=np.mean(blocks), brier_blocks=tuple(blocks))


def test_rounding_error_buys_no_heads():
    small, large = trial(30, [4.5e-18] * 20, h=7), trial(200, [3.0e-18] * 20, h=56)
    assert sparsest_of_the_best([large, small]) is small
    assert sparsest_of_the_best([trial(90, [1e-5] * 20), large, small]) is small


def test_a_sparser_setting_wins_if_it_is_shown_to_be_as_good():
    default = trial(100, ROWS)
    as_good, worse = trial(40, ROWS + 0.0003 + 0.001 * NOISE, h=8), trial(10, ROWS + 0.02, h=2)
    assert sparsest_of_the_best([default, as_good, worse]) is as_good
    assert sparsest_of_the_best([default, worse]) is default


def test_the_open_size_fit_yields_to_evidence_and_not_to_luck():
    default = trial(100, ROWS)
    lucky, better = trial(90, ROWS - 0.015 + 0.06 * NOISE, h=8), trial(300, ROWS - 0.01 + 0.005 * NOISE, penalty=0.6)
    assert lucky.brier < better.brier < default.brier
    assert sparsest_of_the_best([lucky, default]) is default
    assert sparsest_of_the_best([lucky, better, default]) is better


def test_limits_that_change_nothing_do_not_displace_it():
    default = trial(100, ROWS)
    assert sparsest_of_the_best([trial(100, ROWS, h=64), default]) is default


def test_open_sizes_with_equal_scores_and_different_penalties_are_ranked():
    default, *others = (trial(90, [1e-20] * 20, penalty=penalty) for penalty in (None, 0.6, 0.35))
    for rule in (sparsest_of_the_best, lowest_score):
        assert rule([*others, default]) is default
    assert sparsest_of_the_best([trial(120, [1e-26] * 20, h=7), *others, default]) is default
