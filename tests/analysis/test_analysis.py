"""Slopes, intervals and verdicts, on trials whose truth is known."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats
from simulation import SIZES, SPACE, rate_study, simulate, train
from support import result_of, tiny, write_table

from pipeline.analysis import Interval, Verdict, contrast, summarize
from pipeline.analysis._bootstrap import log_slope, t_interval
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._series import figure
from pipeline.analysis._verdicts import judge
from pipeline.study import Profiles
from pipeline.trial import TrialSpec


def findings(learner=train, **changes):
    study = rate_study(**changes)
    return summarize(study, simulate(study, learner))


@pytest.fixture(scope="module")
def exact():
    return findings()


def test_a_learner_with_the_theorems_balance_matches_its_exponents(exact):
    slopes = {name: slope.estimate for name, slope in exact.slopes.items()}
    assert slopes == pytest.approx({"h": 1 / 3, "L_n": 1 / 3, "root_l2": -1 / 3, "excess_risk": -2 / 3}, abs=0.015)
    assert exact.slopes["h"].verdict == "Matches the exponent within ±0.06 for n in [250, 64,000]"
    assert exact.slopes["root_l2"].verdict == "Matches the exponent within ±0.035 for n in [250, 64,000]"
    assert exact.slopes["excess_risk"].verdict.startswith("Decays faster than the bound's power")
    assert exact.slopes["h"].without_smallest.verdict.startswith("Not identifiable: too few sizes")
    assert [local.estimate for local in exact.slopes["root_l2"].local] == pytest.approx([-1 / 3] * 4, abs=0.02)


def test_the_logarithms_are_judged_apart(exact):
    added = {name: slope.theory_with_logs - slope.theory for name, slope in exact.slopes.items()}
    assert added == pytest.approx({"h": 0, "L_n": 0.25, "root_l2": 0.375, "excess_risk": 0.375}, abs=0.003)
    assert exact.slopes["L_n"].verdict.startswith("Matches")
    assert exact.slopes["L_n"].verdict_with_logs.endswith("grows more slowly than the prescription")


def test_the_excess_risk_is_also_judged_against_the_margin(exact):
    margin = exact.slopes["excess_risk"].against_margin
    assert (margin.theory, margin.verdict) == (-2 / 3, "Matches the exponent within ±0.07 for n in [250, 64,000]")
    as_the_bound = findings(lambda spec: train(spec).model_copy(update={"excess_risk": train(spec).root_l2}))
    assert as_the_bound.slopes["excess_risk"].verdict_code is Verdict.matches
    assert as_the_bound.slopes["excess_risk"].against_margin.verdict == "Decays more slowly than the margin suggests"
    study = rate_study()
    with_a_gap = replace(study, facts=replace(study.facts, margin=[0.0] * 20 + study.facts.margin[20:]))
    assert summarize(with_a_gap, simulate(study)).slopes["excess_risk"].against_margin is None


def test_a_smoother_function_does_not_match():
    slopes = findings(partial(train, p=2)).slopes
    assert slopes["h"].verdict == "Best h grows more slowly than the prescription"
    assert slopes["root_l2"].verdict.startswith("Decays faster")
    codes = [json.loads(slopes[name].model_dump_json())["verdict_code"] for name in ("h", "root_l2")]
    assert codes == ["grows_slower", "decays_faster"]


def test_an_interval_that_holds_the_exponent_is_not_yet_a_match():
    assert judge("root_l2", Interval(low=-0.5, high=-0.2), -1 / 3) is Verdict.inconclusive
    assert judge("root_l2", Interval(low=-0.25, high=-0.2), -1 / 3) is Verdict.decays_slower
    assert judge("h", Interval(low=0.4, high=0.5), 1 / 3) is Verdict.grows_faster


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"sizes": SIZES[:4]}, "Not identifiable: too few sizes"),
        ({"sizes": [100, 200, 300, 400, 500]}, "Not identifiable: too few sizes"),
        ({"seeds": 4}, "Not identifiable: too few seeds"),
        (
            {"space": SPACE | {"h": {"low": 1, "high": 64}}},
            "Not identifiable: h is at the edge of its range at n = 64,000",
        ),
        ({"space": SPACE | {"h": {"times": [0.25, 1.25, 6]}}}, "Not identifiable: the values of h are too far apart"),
        (
            {"limits": {"seconds": 4}},
            "Not identifiable: a costly or failed setting cuts off the profile of h at n = 64",
        ),
        ({"task": {"kind": "cross"}}, "No verdict: the task is smoother"),
        ({"task": {"kind": "worst_case"}}, "No verdict: the task shrinks with n, so that even a constant"),
    ],
)
def test_no_verdict_without_its_preconditions(changes, verdict):
    slopes = findings(**changes).slopes
    for slope in slopes.values():
        assert slope.verdict.startswith(verdict)
        assert slope.verdict_with_logs.startswith(verdict)


def test_a_cap_with_no_effect_gets_no_slope_from_a_range_that_follows_the_theorem():
    space = SPACE | {"L_n": {"times": {"low": 1, "high": 4}}}
    nonzeros = findings(space=space).slopes["L_n"]
    assert (nonzeros.estimate, nonzeros.verdict) == (None, "Not identifiable: the cap on L_n is not binding")


def test_without_profiles_the_sizes_get_no_verdict():
    assert findings(profile=False).slopes["h"].verdict.startswith("Not identifiable: without profiles")


def test_winners_that_are_far_from_the_best_get_no_verdict():
    assert "profile.reselect is off" in findings(profile={"reselect": False}).slopes["root_l2"].verdict


def test_without_profiles_the_interval_holds_the_luck_of_the_searches():
    luck = dict(zip(SIZES, [1.0, 1.3, 0.9, 1.2, 1.0], strict=True))
    slope = findings(lambda spec: result_of(spec, luck[spec.n_samples] / spec.n_samples**0.4), profile=False).slopes[
        "root_l2"
    ]
    error = stats.linregress(np.log(SIZES), np.log(list(luck.values()))).stderr
    assert slope.high - slope.estimate == pytest.approx(3.182 * error, rel=1e-3)


def test_two_sizes_show_no_luck_and_so_get_no_interval_and_neighbours_borrow_the_scatter():
    luck = dict(zip(SIZES, [1.0, 1.3, 0.9, 1.2, 1.0], strict=True))

    def slope(sizes):
        def learner(spec):
            return result_of(spec, (luck[spec.n_samples] + 0.001 * (spec.seed or 0)) / spec.n_samples**0.4)

        return findings(learner, profile=False, sizes=sizes).slopes["root_l2"]

    assert slope(SIZES[:2]).low is None
    assert all(local.low < -0.4 < local.high for local in slope(SIZES).local)


def test_a_band_without_an_upper_end_gets_no_interval():
    def learner(spec):
        h = spec.sizes.n_heads
        return result_of(spec, 0.1, excess_risk=0.1 * (h < 4), misclassification_risk=0.3 + 0.1 * (h < 4), h_used=h)

    search = {"sampler": "grid", "trials": 2, "objective": "excess_risk"}
    slope = findings(learner, search=search, space=SPACE | {"h": {"low": 1, "high": 6}}).slopes["h"]
    assert (slope.estimate, slope.low, slope.values[250].low) == (pytest.approx(0), None, None)


def test_a_size_that_sticks_to_its_list_has_no_narrow_interval():
    """Every seed has the same best h: 2, 2 and 8, or 4, 8 and 16, which lie exactly on a line."""

    def slope(optima, values, **changes):
        def learner(spec):
            h, best = spec.sizes.n_heads, optima[SIZES.index(spec.n_samples)]
            return result_of(spec, 0.1 + abs(np.log(h / best)) + 1e-6 * (spec.seed or 0), h_used=h)

        space = SPACE | {"h": values, "L_n": 999}
        return findings(learner, sizes=SIZES[:3], seeds=2, space=space, search={"sampler": "grid"}, **changes).slopes[
            "h"
        ]

    bent, straight = slope([2, 2, 8], [2, 8, 16]), slope([4, 8, 16], [2, 4, 8, 16, 32])
    assert (bent.estimate, straight.estimate) == pytest.approx((0.5, 0.5))
    assert bent.low < 0 < 1 < bent.high
    assert straight.low < 0.35 < 0.65 < straight.high
    assert all(one.high > 1.3 * one.estimate for one in (*straight.local, *straight.values.values()))
    for unbounded in (slope([4, 8, 64], [2, 4, 8, 16]), slope([4, 8, 16], [2, 4, 8, 16, 32], profile=False)):
        assert (unbounded.estimate, unbounded.low) == (pytest.approx(0.5), None)


@pytest.mark.parametrize("step", [2, 3, 4])
def test_on_a_coarse_grid_the_interval_covers_the_true_exponent_wherever_the_points_lie(step):
    covered = []
    for start in np.geomspace(100, 100 * step**3, 12, endpoint=False):
        sizes = [round(start * 5**power) for power in range(3)]
        space = SPACE | {"h": [step**power for power in range(10) if step**power < 1000], "L_n": 4096}
        slope = findings(sizes=sizes, seeds=2, space=space).slopes["h"]
        covered += [slope.low < 1 / 3 < slope.high] if slope.low is not None else []
    assert len(covered) >= 8
    assert all(covered)


def test_seeds_that_agree_exactly_give_no_interval_and_no_verdict():
    slope = findings(lambda spec: train(replace(spec, seed=0)).model_copy(update={"key": spec.key, "seed": spec.seed}))
    assert slope.slopes["root_l2"].low is None
    assert slope.slopes["root_l2"].verdict.startswith("Not identifiable: the seeds give no interval")


def test_mlflows_curves_of_h_and_l_n_are_the_reports(exact):
    curves = exact.curves()
    for symbol in ("h", "L_n"):
        assert curves[f"best_{symbol}"] == {n: value.estimate for n, value in exact.slopes[symbol].values.items()}
    assert curves["best_L_n_cap"] == {row.n_samples: row.best.L_n for row in exact.sizes} != curves["best_L_n"]


def test_an_excess_risk_of_zero_is_not_replaced():
    summary = findings(lambda spec: train(spec).model_copy(update={"excess_risk": 0.01 * (spec.n_samples < 10_000)}))
    excess = summary.slopes["excess_risk"]
    assert (excess.estimate, excess.values[64_000].estimate) == (None, 0)
    assert excess.verdict == "Not identifiable: it is exactly zero at n = 16,000; 64,000"
    json.loads(summary.model_dump_json(), parse_constant=pytest.fail)


def slopes_in(world, study):
    """The intervals of a study of h alone, without the scheduler, which would take most of the time."""
    evidence, learner = [], partial(train, world=world)
    for n in SIZES:
        winner = learner(TrialSpec("search", n, study.space_at(n).point(15).sizes))
        results = {winner.key: winner}
        while owed := (profiles := Profiles(study, winner, results)).owed:
            results |= {spec.key: learner(spec) for spec in owed}
        refits = [learner(TrialSpec.of("refit", n, profiles.best, seed)) for seed in range(study.config.seeds)]
        evidence.append(Evidence(study, [*results.values(), *refits], n))
    return [
        t_interval(log_slope({one.n_samples: figure(name, one).value for one in evidence}), study.config.seeds)
        for name in ("h", "root_l2")
    ]


@pytest.mark.slow
def test_the_intervals_cover_the_slope_of_endless_seeds_about_95_times_in_100():
    study = rate_study(space=SPACE | {"L_n": 4096})
    truths, worlds = slopes_in(None, study), [slopes_in(world, study) for world in range(200)]
    for truth, fits in zip(truths, zip(*worlds, strict=True), strict=True):
        coverage = np.mean([fit.low < truth.estimate < fit.high for fit in fits])
        assert 0.91 <= coverage <= 0.99


def test_two_studies_are_contrasted_by_equivalence(exact):
    def doubled(spec):
        return train(spec).model_copy(update={"root_l2": 2 * train(spec).root_l2})

    same, smoother = contrast(findings(doubled), exact), contrast(findings(partial(train, p=2)), exact)
    assert (same.verdict, same.n_samples) == ("The same slope within ±0.035", 64_000)
    assert same.error_ratio.estimate == pytest.approx(2)
    assert smoother.verdict == "Decays faster in this range"
    assert smoother.slope_difference.estimate == pytest.approx(1 / 3 - 2 / 5, abs=0.01)
    assert contrast(findings(sizes=SIZES[1:]), exact).verdict.endswith("different sizes")


def real_data(tmp_path, brier, sizes=(25, 50, 100, 200, 400), spread=0.0):
    task = {"kind": "file", "path": str(write_table(tmp_path / "t.csv", rows=1000))}
    study = tiny(task=task, sizes=sizes, seeds=5, theorem=False, search={"sampler": "grid", "trials": 1})[0]

    def learner(spec):
        score = brier(spec.n_samples) + 1e-4 * np.random.default_rng([spec.n_samples, spec.seed or 0]).normal()
        unknown = {"root_l2": None, "excess_risk": None, "brier": score}
        return result_of(spec, 0).model_copy(update=unknown | {"brier_blocks": (score - spread, score + spread) * 10})

    return summarize(study, simulate(study, learner))


def test_real_data_gets_a_curve_with_a_free_floor_and_no_verdict(tmp_path):
    summary = real_data(tmp_path, lambda n: 0.1 + n**-0.7)
    curve = summary.learning_curve
    assert (curve.floor.estimate, curve.exponent.estimate) == pytest.approx((0.1, -0.7), abs=0.01)
    assert {slope.verdict for slope in summary.slopes.values()} == {"No verdict: p and K are unknown"}
    uneven = real_data(tmp_path, lambda n: 0.1 + n**-0.7, spread=0.05).learning_curve
    assert curve.floor.high < 0.102 < 0.12 < uneven.floor.high
    assert real_data(tmp_path, lambda n: 0.002 + n**-0.3, spread=0.05).learning_curve.floor.low == 0


def test_scores_that_fit_no_curve_say_so(tmp_path):
    assert "needs 4 sizes" in real_data(tmp_path, lambda n: 1 / n, sizes=[50, 100]).learning_curve.obstacle
    assert "does not fall" in real_data(tmp_path, lambda n: 0.3 - 1 / n).learning_curve.obstacle
