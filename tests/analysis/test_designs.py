"""The arms of h and d_ff, thresholds of I and N, controls against every claim, and the regret."""

from collections import Counter

import pytest
from simulation import SIZES, SPACE, rate_study, simulate, squared_error, train
from support import play, render_report, result_of

from pipeline.analysis import Verdict, control_checks, summarize, thresholds
from pipeline.core import InputError
from pipeline.report import Findings, Lineup, write_side_by_side
from pipeline.study import StudyFolder
from pipeline.wording import answer, conclusion, on_a_threshold

PACKED = {"kind": "grow", "layout": "packed", "pooling": False}
OPEN = SPACE | {"d_ff": {"low": 1, "high": 512, "log": True}}


def substitutes(spec):
    """A head holds a term as well as a hidden unit does."""
    h, _, _, L_n, d_ff = spec.sizes
    terms = max(1, min(h + d_ff, L_n // 4))
    risk = squared_error(spec.n_samples, terms, luck=1 + 1e-4 * (spec.seed or 0))
    return result_of(spec, risk**0.5, h_used=h, units_needed=d_ff, terms=terms, nnz=4 * terms)


def findings(study, learner=train):
    results = simulate(study, learner)
    return Findings(study, summarize(study, results), results)


@pytest.mark.parametrize(
    ("along", "held", "is_in_the_arm"),
    [
        ("d_ff", {"h": 1}, lambda trial: trial.h == 1),
        ("h", {"d_ff": 1}, lambda trial: trial.d_ff == 1),
        ("both", {}, lambda trial: trial.d_ff == 2 * trial.h + 2),
    ],
)
def test_each_arm_finds_the_same_growth_of_terms(along, held, is_in_the_arm):
    sizes = [16 * n for n in SIZES]
    one = findings(rate_study(learner=PACKED, sizes=sizes, space=OPEN | held, profile={"along": along}), substitutes)
    assert all(is_in_the_arm(trial) for trial in one.results if trial.phase == "refit")
    slopes = one.summary.slopes
    assert [value.estimate for value in slopes["terms"].values.values()] == pytest.approx(
        [(2 * n) ** (1 / 3) for n in sizes], rel=0.1
    )
    assert (slopes["terms"].verdict_code, slopes["L_n"].verdict_code) == (Verdict.matches, Verdict.matches)
    assert ("d_ff" in slopes, slopes["h"].estimate is None) == (along != "h", along == "d_ff")
    assert "the best number of terms grows" in conclusion(one.summary)[0]
    assert "best terms" in render_report(one.study, one.summary, one.results)


def test_the_proofs_layout_has_no_arms():
    assert list(findings(rate_study()).summary.slopes) == ["h", "L_n", "root_l2", "excess_risk"]
    with pytest.raises(InputError, match=r"set learner\.layout to packed"):
        rate_study(profile={"along": "d_ff"})


def test_scouts_find_the_same_band_with_fewer_trials_far_from_it():
    far = {"sizes": [4000], "space": SPACE | {"h": 400, "L_n": 4096}, "seeds": 12}
    plain, scouted = (findings(rate_study(**far, profile={"widen": 2, "scouts": count})) for count in (0, 2))
    assert scouted.summary.sizes[0].profiles["h"].estimate == pytest.approx(
        plain.summary.sizes[0].profiles["h"].estimate
    )
    seeds = [Counter(one.h for one in found.results if one.phase == "profile")[181] for found in (plain, scouted)]
    assert seeds == [12, 2]


def test_a_finer_grid_narrows_the_interval_of_h():
    coarse, fine = (findings(rate_study(profile={"per_doubling": count})).summary.slopes["h"] for count in (2, 4))
    assert fine.high - fine.low < (coarse.high - coarse.low) / 3


def held_at(symbol, value, bias):
    def biased(spec):
        result = train(spec)
        luck = 1 + 0.02 * ((value * (spec.seed or 0) + spec.n_samples // 250) % 3)
        return result.model_copy(update={"root_l2": (luck * result.root_l2**2 + bias) ** 0.5})

    return findings(rate_study(name=f"{symbol}{value}", space=SPACE | {symbol: value}), biased)


def test_a_threshold_is_the_least_value_that_keeps_up_at_every_n(tmp_path):
    """The bias of I = 1 is slight at the smallest n."""
    lineup = Lineup([held_at("I", 3, 0), held_at("I", 1, 1e-3), held_at("I", 2, 1e-5)])
    (found,) = lineup.thresholds
    assert (found.symbol, found.sufficient, found.stays_within, found.below_falls_behind) == ("I", 2, True, True)
    assert found.ratios[1][250].estimate < 1.5 < found.ratios[1][64_000].estimate
    assert on_a_threshold(found).endswith("at every n. I = 1 falls further behind as n grows.")
    write_side_by_side(lineup, ["", "", ""], StudyFolder(tmp_path))
    assert len((tmp_path / "tables/thresholds.csv").read_text().splitlines()) == 1 + 3 * len(SIZES)


def test_studies_that_differ_in_more_than_one_size_give_no_threshold():
    members = [held_at("I", 2, 0), held_at("N", 2, 0)]
    assert thresholds([(one.study, one.results) for one in members]) == []


def test_a_size_that_is_not_needed_has_nothing_below_it():
    (found,) = Lineup([held_at("N", 1, 0), held_at("N", 2, 0)]).thresholds
    assert on_a_threshold(found).endswith("No smaller value was tried.")


def test_neither_the_largest_value_nor_a_single_seed_shows_that_a_size_suffices():
    (largest,) = Lineup([held_at("I", 1, 2e-2), held_at("I", 2, 1e-2)]).thresholds
    assert (largest.sufficient, largest.stays_within) == (2, False)
    assert "no larger value was tried" in on_a_threshold(largest)
    members = [held_at("I", 1, 0), held_at("I", 2, 0)]
    (begun,) = thresholds(
        [(one.study, [t for t in one.results if t.phase != "refit" or not t.seed]) for one in members]
    )
    assert (begun.sufficient, begun.stays_within) == (1, False)


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ({"profile": {"along": "d_ff"}}, "give space.h a single value"),
        ({"profile": {"along": "both", "reselect": False}}, "make it true"),
        ({"profile": {"along": "both"}, "baselines": ["holdout"]}, "remove it from the list"),
        ({"profile": {"along": "both"}, "learner": {"kind": "spline"}}, "layout to packed"),
    ],
)
def test_an_arm_that_would_measure_something_else_is_refused(changes, fix):
    with pytest.raises(InputError, match=fix):
        rate_study(**{"learner": PACKED} | changes)


def test_holdout_runs_again_when_the_space_has_changed():
    narrow, wide = (rate_study(baselines=["holdout"], space=SPACE | {"h": [2, top]}) for top in (4, 512))
    results = play(wide, simulate(narrow), train)
    assert Counter(one.h for one in results if one.baseline) == dict.fromkeys((4, 512), 5 * len(SIZES))
    assert {row.baselines["holdout"].h for row in summarize(wide, results).sizes} == {512}


def test_settings_that_had_other_functions_are_compared_by_their_excess_risk():
    def on_other_functions(spec):
        return result_of(spec, 0.1, misclassification_risk=0.3 + 0.01 * (spec.seed or 0))

    one = findings(rate_study(sizes=[250], theorem=True, rival_seeds=2, profile=False), on_other_functions)
    headline = answer(one.study, one.summary)[0].text
    assert "misclassifies 32.00% of the test examples." in headline
    assert "excess risk is 1.00%, and Theorem 1's 1.00%." in headline


def test_a_control_is_judged_against_every_claim():
    def of(task, p, **changes):
        return findings(rate_study(task=task, **changes), lambda spec: train(spec, p))

    members = [of({"kind": "smooth"}, 2), of({"kind": "rough"}, 1), of({"kind": "rough", "p": 2}, 2)]
    members.append(of({"kind": "rough", "p": 3}, 3, learner={"kind": "spline"}))
    checks = control_checks([one.study for one in members], [one.summary for one in members])
    assert [(one.control, one.claim, one.studies) for one in checks] == [
        (0, "(1, 1)", [1]),
        (0, "(2, 1)", [2]),
        (0, "(3, 1)", []),
    ]
    assert [one.verdict_codes["root_l2"] for one in checks[:2]] == [Verdict.decays_faster, Verdict.matches]


def test_the_regret_is_paired_on_the_seeds_that_both_have():
    def unlucky(spec):
        """Seeds differ by far more than the two choices of size do."""
        return result_of(spec, 0.01 * (1 + (spec.seed or 0)) * ((1.2 + 0.01 * (spec.seed % 2)) if spec.baseline else 1))

    one = findings(rate_study(baselines=["holdout"], seeds=12, rival_seeds=6, profile=False), unlucky)
    assert Counter(result.phase for result in one.results if result.seed == 11) == {"refit": len(SIZES)}
    ratio = one.summary.sizes[-1].error_ratios["holdout"]
    assert 1.19 < ratio.low < ratio.estimate < ratio.high < 1.22
    assert "if h is chosen on held-out labels" in answer(one.study, one.summary)[-1].text


def test_seeds_given_at_some_sizes_are_interpolated_to_any():
    study = rate_study(seeds={1000: 64, 16_000: 16})
    assert [study.n_seeds(n) for n in SIZES] == [64, 64, 32, 16, 16]
