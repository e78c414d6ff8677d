"""The least over sizes of the largest excess risk over a family that does not know n."""

import math

import numpy as np
import pytest
from simulation import SIZES, rate_study, simulate
from support import play, render_report, result_of, tiny

from pipeline.analysis import Verdict, summarize
from pipeline.core import InputError, Sizes
from pipeline.planning import plan
from pipeline.tasks import BumpsTask, bump_ladder
from pipeline.trial import TrialSpec
from pipeline.wording import answer, conclusion

SPACE = {"h": [2**power for power in range(10)], "I": 1, "N": 1, "L_n": 4096, "d_ff": 8}


def family(**changes):
    return rate_study(task={"kind": "bumps"}, space=SPACE, **changes)


def excess(n, h, M):
    """Bumps are missed once they outnumber the terms or the data's resolution, and spare terms add noise."""
    resolved = min(h, n ** (1 / 3))
    return min(M / resolved, 1) ** 2 / M + h / n**0.667 / 20


def learner(constant=lambda n, M: 0.4 / M, excess=excess):
    def train(spec):
        n, h = spec.n_samples, spec.sizes.n_heads
        M = spec.n_bumps or max(bump_ladder(2), key=lambda M: excess(n, h, M))
        risk = (constant(n, M) if spec.baseline else excess(n, h, M)) * (1 + 1e-3 * math.sin(n * (spec.seed or 0)))
        return result_of(spec, risk**0.5, h_used=h, M=M)

    return train


def found(train, **changes):
    study = family(**changes)
    results = simulate(study, train)
    return study, summarize(study, results), results


@pytest.mark.parametrize("p", [1, 2])
def test_a_member_is_as_high_as_its_smoothness_allows_and_the_same_at_every_n(p):
    x = np.zeros((48_001, 4, 2))
    x[:, 0, 0] = np.linspace(-1, 1, len(x))
    task = BumpsTask(kind="bumps", p=p)
    for M in (2, 6, 16):
        m = task.member(M).posterior(x, 100, replicate=3)
        assert abs(m - 0.5).max() == pytest.approx(0.45 * (2 / M) ** p)
        assert abs(np.diff(m, p)).max() * 48_000**p == pytest.approx(0.45 * 2**p * p * np.pi**p, rel=0.01)
        assert np.array_equal(m, task.member(M).posterior(x, 10**6, replicate=3))
    assert not np.array_equal(m, task.member(16).posterior(x, 100, replicate=4))


def test_the_chosen_size_and_member_are_those_of_a_full_grid():
    _, summary, results = found(learner())
    for row in summary.sizes:
        n = row.n_samples
        worst = {h: max(bump_ladder(4), key=lambda M: excess(n, h, M)) for h in SPACE["h"]}
        h = min(worst, key=lambda h: excess(n, h, worst[h]))
        assert (row.best.h, summary.worst_case.n_bumps[n]) == (h, worst[h])
        refits = {(one.h, one.M, one.evaluated_on) for one in results if (one.phase, one.n_samples) == ("refit", n)}
        assert refits == {(h, worst[h], "test")}
        assert row.best.excess_risk == pytest.approx(excess(n, h, worst[h]), rel=0.01)
        assert row.baselines["constant"].excess_risk == pytest.approx(0.2, rel=0.01)


def test_a_local_maximum_does_not_end_the_walk():
    def train(spec):
        """A dip above the winner's member hides the worst."""
        risk = {8: 0.010, 11: 0.005, 16: 0.006, 23: 0.015}.get(spec.n_bumps or 8, 0.001)
        return result_of(spec, risk**0.5, M=spec.n_bumps or 8)

    assert found(train, sizes=[1000])[1].worst_case.n_bumps == {1000: 23}


def test_a_member_is_chosen_on_other_signs_than_it_is_tested_on():
    _, runner = tiny(task={"kind": "bumps"}, profile=True)
    specs = (TrialSpec(phase, 100, Sizes(1, 1, 1, 8, 1), 0, n_bumps=32) for phase in ("profile", "refit"))
    chosen, tested = (next(runner._splits(spec)).source.test().posterior for spec in specs)
    assert abs(chosen - 0.5) == pytest.approx(abs(tested - 0.5))
    assert 0.2 < np.mean((chosen > 0.5) == (tested > 0.5)) < 0.8


def test_a_learner_at_the_minimax_rate_matches_and_only_the_excess_risk_is_judged():
    study, summary, results = found(learner())
    assert summary.slopes["excess_risk"].verdict_code is Verdict.matches
    assert {summary.slopes[name].verdict_code for name in ("h", "L_n", "root_l2")} == {Verdict.other_quantity}
    assert "A constant classifier's worst case scales like n^0.000" in answer(study, summary)[-1].text
    assert "the excess risk in the worst case falls like n^-0.3" in conclusion(summary)[0]
    assert 'id="figure-members"' in render_report(study, summary, results)


def test_there_is_no_verdict_if_the_constant_passes_too():
    slope = found(learner(constant=lambda n, M: n ** (-1 / 3)))[1].slopes["excess_risk"]
    assert slope.verdict == "Not identifiable: the constant is not shown to fail on this family"


def test_there_is_no_verdict_if_the_best_size_or_the_worst_member_is_at_an_edge():
    more_is_better = learner(excess=lambda n, h, M: excess(n, 1000, M) + 1 / h)
    assert found(more_is_better)[1].slopes["excess_risk"].obstacle == "h is at the edge of its range"
    more_is_worse = learner(excess=lambda n, h, M: M * excess(n, h, 4))
    assert "bumps is at the edge" in found(more_is_worse)[1].slopes["excess_risk"].obstacle


def test_a_real_constant_classifier_fails():
    """With one nonzero weight the encoder is a constant."""
    space = {"h": 1, "I": 1, "N": 1, "L_n": 1, "d_ff": 1}
    usual = {"sizes": [100, 200, 400, 800, 1600], "seeds": 8, "rival_seeds": 2, "profile": True}
    study, runner = tiny(task={"kind": "bumps", "l": 1, "d": 1, "draws": 8}, space=space, **usual)
    summary = summarize(study, play(study, [], lambda spec: runner.run(spec).result))
    slope = summary.slopes["excess_risk"]
    assert {row.best.nnz for row in summary.sizes} == {1}
    assert -0.1 < slope.estimate < 0.1
    assert slope.verdict_code is Verdict.not_identifiable


def test_a_search_trial_scores_its_worst_member():
    _, runner = tiny(task={"kind": "bumps"}, profile=True)
    search = TrialSpec("search", 400, Sizes(4, 1, 1, 60, 8))
    each = {M: runner.run(TrialSpec(**vars(search) | {"n_bumps": M})).result.excess_risk for M in bump_ladder(2)}
    result = runner.run(search).result
    assert (result.excess_risk, result.M, result.spec) == (max(each.values()), max(each, key=each.get), search)


def test_a_plan_counts_the_members():
    planned = plan(family(), slots=2)
    assert [size.trials["baseline"] for size in planned.sizes] == [5 * len(bump_ladder(2))] * len(SIZES)
    assert min(size.trials["profile"] for size in planned.sizes) >= 3 * 3 * 5


def test_one_member_alone_is_an_ordinary_task_without_a_verdict():
    study = rate_study(task={"kind": "bumps", "M": 4})
    summary = summarize(study, simulate(study))
    assert (summary.worst_case, summary.slopes["root_l2"].verdict_code) == (None, Verdict.smoother_task)


@pytest.mark.parametrize("change", [{"profile": False}, {"search": {"objective": "root_l2"}}])
def test_what_a_worst_case_cannot_do_is_refused(change):
    with pytest.raises(InputError, match=r"remove the key, or set task\.M"):
        family(**change)
