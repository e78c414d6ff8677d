"""The profiles' walks, and what is read from them."""

from collections import Counter
from dataclasses import replace

import pytest
from simulation import SPACE, rate_study, simulate, squared_error, train
from support import play, result_of, tiny, write_table

from pipeline.analysis import summarize
from pipeline.core import InputError
from pipeline.search._scheduler import Scheduler
from pipeline.trial import TrialResult


def profiled(learner=train, n=4000, **changes):
    study = rate_study(sizes=[n], **changes)
    results = simulate(study, learner)
    return summarize(study, results).sizes[0], results


def test_the_band_and_its_centroid_lie_about_the_true_optimum():
    row, _ = profiled()
    heads = row.profiles["h"]
    assert [point.value for point in heads.points if 11 <= point.value <= 45] == [11, 16, 23, 32, 45]
    assert (heads.band, heads.flaw, row.edges) == ((16, 32), None, [])
    assert heads.estimate == pytest.approx((2 * 4000) ** (1 / 3), rel=0.05)


def test_the_best_of_the_profiles_is_refitted_and_nothing_else_is():
    row, results = profiled()
    assert row.winner["h"] != row.best.h == 23
    assert [(r.h, r.seed, r.evaluated_on) for r in results if r.phase == "refit"] == [(23, s, "test") for s in range(5)]
    assert {result.evaluated_on for result in results if result.phase == "profile"} == {"validation"}


def test_a_config_that_does_not_ask_for_profiles_gets_them_and_keeps_its_winner():
    row, results = profiled(profile=None)
    _, without = profiled(profile=False)
    assert row.profiles["h"].band == (16, 32)
    assert [result.key for result in results if result.phase != "profile"] == [result.key for result in without]


def test_the_smallest_sufficient_cap_is_where_the_error_comes_within_half_as_much_again():
    nonzeros = profiled()[0].profiles["L_n"]
    assert nonzeros.flaw is None
    assert squared_error(4000, nonzeros.estimate / 4) == pytest.approx(1.5 * squared_error(4000, 23), rel=0.03)


def test_each_of_the_five_sizes_is_profiled():
    def needs_depth_and_units(spec):
        is_short = spec.sizes.n_layers < 4 or spec.sizes.d_ff < 8
        return result_of(spec, 0.9) if is_short else train(spec)

    space = SPACE | {"I": [1, 2], "N": [1, 2, 4, 8], "d_ff": {"low": 1, "high": 256}}
    row, _ = profiled(needs_depth_and_units, space=space, search={"sampler": "grid", "trials": 6})
    assert {symbol: row.profiles[symbol].estimate for symbol in ("I", "N", "d_ff")} == {"I": 1, "N": 4, "d_ff": 8}
    assert {reading.flaw for symbol, reading in row.profiles.items() if symbol != "I"} == {None}


def test_an_edge_is_reported_and_the_space_is_kept_unless_the_config_allows_widening():
    narrow = SPACE | {"h": {"low": 2, "high": 12}}
    row, results = profiled(space=narrow)
    assert (row.profiles["h"].flaw, row.edges, max(result.h for result in results)) == ("edge", ["h"], 12)
    row, _ = profiled(space=narrow, profile={"widen": 8})
    assert (row.profiles["h"].flaw, row.edges, row.best.h) == (None, [], 23)
    assert (row.profiles["d_ff"].points[0].value, row.profiles["d_ff"].estimate) == (1, 1)


def test_a_list_is_profiled_on_its_own_values():
    _, results = profiled(space=SPACE | {"h": [3, 10, 20, 100]})
    assert {result.h for result in results} <= {3, 10, 20, 100}


@pytest.mark.parametrize(
    ("learner", "changes", "flaw"),
    [
        (lambda spec: result_of(spec, 0.1, h_used=spec.sizes.n_heads), {}, "flat"),
        (train, {"space": SPACE | {"L_n": 24}}, "idle"),
        (
            lambda spec: train(replace(spec, n_samples=1)).model_copy(update={"key": spec.key, "n_samples": 4000}),
            {},
            "floor",
        ),
        (train, {"space": SPACE | {"h": 8}}, "fixed"),
    ],
)
def test_a_profile_with_no_optimum_says_why(learner, changes, flaw):
    assert profiled(learner, **changes)[0].profiles["h"].flaw == flaw


def test_a_failed_setting_ends_the_walk_and_censors_the_band():
    row, results = profiled(
        lambda spec: result_of(spec, None) if 20 < spec.sizes.n_heads < 100 else train(spec),
        space=SPACE | {"h": {"low": 2, "high": 64}},
        search={"sampler": "grid", "trials": 12},
    )
    assert row.profiles["h"].flaw == "cut"
    assert row.failed_trials["profile"] == 5 * len({r.setting for r in results if r.phase == "profile" and r.note}) > 0


def test_a_profile_is_the_same_with_many_workers_and_after_a_stop():
    study = rate_study(sizes=[250, 4000])
    whole = {result.key for result in simulate(study)}
    with_many = simulate(study, slots=7)
    assert {result.key for result in with_many} > whole  # idle workers profile ahead
    profiles, alone = ([row.profiles for row in summarize(study, each).sizes] for each in (with_many, simulate(study)))
    assert profiles == alone
    for stop_after in (5, 31, 70):
        partial = simulate(study, stop_after=stop_after)
        summarize(study, partial)
        assert Counter(result.key for result in play(study, partial, train)) == Counter(whole)
    assert [cell.left for cell in Scheduler(study, simulate(study)).progress()] == [0, 0]


def test_a_relative_space_follows_the_prescription():
    study = rate_study(space=SPACE | {"h": {"times": {"low": 0.5, "high": 2}}, "d_ff": {"times": [1, 2]}})
    axes = study.space_at(1000).axes()
    assert (axes["h"], axes["d_ff"], study.space_at(64_000).axes()["h"]) == (range(5, 21), (22, 44), range(20, 81))
    searched = [result for result in simulate(study) if result.phase == "search"]
    assert all(
        0.5 <= result.h / study.config.task.constraint.prescribe(result.n_samples).n_heads <= 2 for result in searched
    )


def test_a_costly_setting_is_not_run_and_is_listed_with_the_reason():
    changes = {"sizes": [64_000], "theorem": True, "limits": {"seconds": 3}, "search": {"sampler": "grid", "trials": 8}}
    study, runner = tiny(task={"kind": "rough"}, space=SPACE, profile=True, **changes)
    trained = []
    results = simulate(
        study, lambda spec: runner.run(spec).result if spec.skip_note else trained.append(spec) or train(spec)
    )
    assert max(study.cost(64_000, spec.sizes).seconds for spec in trained) <= 3
    skipped = summarize(study, results).sizes[0].skipped
    assert {one.phase for one in skipped} == {"search", "profile", "theorem"}
    assert all("limits.seconds is 3" in one.reason for one in skipped)


def test_higher_limits_make_up_for_all_that_was_skipped():
    strict, lenient = rate_study(sizes=[250], limits={"seconds": 1e-3}), rate_study(sizes=[250])
    skipped = simulate(strict, lambda spec: TrialResult.skipped(spec, "cpu"))
    assert [result.spec.key for result in skipped] == [result.key for result in skipped]
    assert [result.key for result in play(lenient, skipped, train)[2:]] == [result.key for result in simulate(lenient)]


def test_baselines_run_on_the_fresh_seeds_and_record_the_size_that_they_chose():
    study, runner = tiny(
        task={"kind": "rough"}, sizes=[1000], baselines=None, theorem=False, search={"sampler": "grid", "trials": 1}
    )
    results = simulate(study, lambda spec: runner.run(spec).result if spec.baseline else train(spec))
    baselines = summarize(study, results).sizes[0].baselines
    assert [len(outcome.trials) for outcome in baselines.values()] == [2, 2]
    assert baselines["spline"].root_l2 < baselines["constant"].root_l2 / 2
    assert baselines["constant"].h == 1 < baselines["spline"].h


def test_a_table_has_no_profiles(tmp_path):
    task = {"kind": "file", "path": str(write_table(tmp_path / "t.csv"))}
    assert not tiny(task=task, sizes=[100], profile=None)[0].is_profiled(100)
    with pytest.raises(InputError, match="need a known posterior"):
        tiny(task=task, sizes=[100], profile=True)
