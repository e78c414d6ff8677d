"""Seeds for each size, and the resamples that go with them."""

from collections import Counter

import numpy as np
import pytest
from simulation import SIZES, SPACE, rate_study, simulate, train
from support import result_of, tiny

from pipeline.analysis import summarize
from pipeline.analysis._bootstrap import Bootstrap, log_slope, t_interval
from pipeline.core import InputError


def test_each_size_gets_its_seeds_in_whatever_order_they_are_written():
    changes = {"theorem": True, "baselines": ["constant"], "profile": {"seeds": [2, 4, 3]}}
    study = rate_study(sizes=[4000, 250, 1000], seeds=[1, 5, 3], **changes)
    results = simulate(study, train)
    for phase, expected in {
        "refit": [5, 3, 1],
        "theorem": [5, 3, 1],
        "baseline": [5, 3, 1],
        "profile": [4, 3, 2],
    }.items():
        seeds = Counter(n for n, _ in {(one.n_samples, one.seed) for one in results if one.phase == phase})
        assert [seeds[n] for n in SIZES[:3]] == expected
    assert [len(row.best.trials) for row in summarize(study, results).sizes] == [5, 3, 1]


@pytest.mark.parametrize("changes", [{"seeds": [3, 2, 1]}, {"seeds": []}, {"profile": {"seeds": [3]}}])
def test_a_list_of_another_length_is_refused(changes):
    with pytest.raises(InputError, match=r"seeds: got \d numbers for the 2 sizes \[60, 240\]; give one number, or one"):
        tiny(**changes)


@pytest.mark.parametrize("shared", [0.0, 0.9])
def test_with_unequal_seeds_the_intervals_cover(shared):
    """A seed's luck may be much the same at every n, as its training sets are nested."""
    counts, rng, covered = dict(zip(SIZES, [80, 50, 16, 16, 20], strict=True)), np.random.default_rng(0), []
    for _ in range(300):
        luck = 0.5 * (shared**0.5 * rng.normal(size=80) + (1 - shared) ** 0.5 * rng.normal(size=(5, 80)))
        errors = {n: np.exp(row[: counts[n]]) / n for n, row in zip(SIZES, luck, strict=True)}
        slope = t_interval(log_slope({n: Bootstrap(80).mean(dict(enumerate(one))) for n, one in errors.items()}), 16)
        covered.append(slope.low < -1 < slope.high)
    assert 0.93 <= np.mean(covered) <= 0.99


def test_more_seeds_of_the_same_functions_do_not_narrow_what_the_functions_leave_open():
    def half_width(n_seeds, draws):
        def learner(spec):
            return result_of(spec, spec.n_samples ** -(0.3 + 0.01 * ((spec.seed or 0) % 5)))

        changes = {"task": {"kind": "rough", "draws": draws}, "seeds": n_seeds, "sizes": SIZES[:2], "profile": False}
        study = rate_study(**changes, space=SPACE | {"h": 8, "L_n": 99})
        slope = summarize(study, simulate(study, learner)).slopes["root_l2"]
        return slope.high - slope.estimate

    assert half_width(40, draws=5) == pytest.approx(half_width(5, draws=5))
    assert half_width(40, draws=40) < half_width(5, draws=5) / 3
