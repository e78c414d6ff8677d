"""Learning rates, learning curves and early stopping, without Ray."""

import math
import re
from collections import Counter
from dataclasses import replace

import pytest
from support import STEPPED, play, render_report, result_of, tiny

from pipeline.analysis import summarize
from pipeline.core import Sizes
from pipeline.learners import Gradient
from pipeline.search._sampling import told_values
from pipeline.search._scheduler import Scheduler
from pipeline.study import Objective
from pipeline.trial import Point, TrialSpec, cutoffs_set_by
from pipeline.wording import comparison_table

SPEC = TrialSpec("search", 60, Sizes(3, 1, 2, 40, 8), learning_rate=0.03)


def flat(score, last=27):
    return tuple(Point(step, 27, 0.2, score) for step in range(1, last + 1))


def train(spec):
    """A rate near 0.01 is best. A stopped trial ends with a score that would win."""
    score = 0.1 + abs(math.log(spec.learning_rate / 0.01)) / 10
    if missed := [step for step, cutoff in spec.cutoffs if score > cutoff]:
        return result_of(spec, 0.001, status="stopped", curve=flat(score, missed[0]))
    return result_of(spec, score, curve=flat(score))


def test_the_bars_are_the_best_third_after_a_ninth_and_a_third_of_the_steps():
    assert cutoffs_set_by([flat(0.1), flat(0.2)]) == ()
    assert cutoffs_set_by([flat(0.3), flat(0.1), flat(0.2, last=3)]) == ((3, 0.1),)
    assert cutoffs_set_by([flat(0.3), flat(0.1), flat(0.4), flat(0.2, last=3)]) == ((3, 0.2), (9, 0.1))
    assert cutoffs_set_by([(Point(1, 1, 0.2, 0.1),)] * 3) == ()


def test_a_trial_that_misses_a_bar_stops_there_and_skips_its_repeats(monkeypatch):
    _, runner = tiny(**STEPPED | {"search": {"repeats": 3}})
    rates, fit = [], Gradient.fit
    monkeypatch.setattr(Gradient, "fit", lambda self, *a, **k: rates.append(self.learning_rate) or fit(self, *a, **k))
    seen = []
    whole = runner.run(SPEC, seen.append).result
    assert (whole.status, whole.curve[-1].step, rates) == ("complete", 54, [0.03] * 3)
    assert seen == [whole.curve[: count + 1] for count in range(len(whole.curve))]

    early, late = whole.curve[2], whole.curve[8]
    stopped = runner.run(replace(SPEC, cutoffs=((early.step, early.score), (late.step, late.score * 0.99)))).result
    assert (stopped.status, stopped.curve, len(rates)) == ("stopped", whole.curve[:9], 4)
    assert stopped.key == "search-n60-h3-I1-N2-L40-ff8-lr0.03"


def test_a_refits_curve_is_on_validation_data():
    _, runner = tiny(**STEPPED)
    result = runner.run(replace(SPEC, phase="refit", seed=0)).result
    test = runner.source.test()
    runner.source.__dict__["_test"] = replace(test, posterior=1 - test.posterior)
    against_another_test = runner.run(replace(SPEC, phase="refit", seed=0)).result
    assert against_another_test.curve == result.curve != ()
    assert against_another_test.root_l2 != result.root_l2


@pytest.mark.parametrize("sampler", ["caps", "tpe", "random", "grid"])
def test_only_search_trials_are_stopped_and_they_never_win(sampler):
    study, _ = tiny(**STEPPED | {"search": {"sampler": sampler, "trials": 12, "halving": True}})
    results = play(study, [], train, slots=2)
    assert {result.phase for result in results if result.status == "stopped"} == {"search"}
    for n in study.sample_sizes:
        searched = study.searched(results, n)
        best = min((r for r in searched if r.status == "complete"), key=lambda r: (r.root_l2, r.setting))
        fresh = Counter((r.phase, r.learning_rate) for r in results if r.phase != "search" and r.n_samples == n)
        assert (len(searched), fresh) == (12, {("refit", best.learning_rate): 2, ("theorem", best.learning_rate): 2})
    stopped = sum(result.status == "stopped" for result in results)
    assert sum(cell.stopped for cell in Scheduler(study, results).progress()) == stopped


def test_nothing_is_stopped_unless_asked():
    study, _ = tiny(**STEPPED | {"search": {"trials": 12}})
    assert {result.status for result in play(study, [], train)} == {"complete"}


def test_a_sampler_is_not_drawn_to_a_stopped_trial():
    specs = [replace(SPEC, learning_rate=rate) for rate in (0.1, 0.2, 0.3, 0.4, 0.5)]
    results = [result_of(spec, score) for spec, score in zip(specs, (0.1, 0.2, 0.3), strict=False)]
    results += [result_of(specs[3], 0.01, status="stopped"), result_of(specs[4], 0.4, status="stopped")]
    told = told_values({result.setting: result for result in results}, Objective("root_l2"))
    assert list(told.values()) == [[0.1], [0.2], [0.3], [0.2], [0.4]]


def test_the_findings_give_the_rate_the_stopped_trials_and_the_curves():
    study, _ = tiny(**STEPPED)
    results = play(study, [], train)
    summary, stopped = summarize(study, results), sum(result.status == "stopped" for result in results)
    assert summary.trials["stopped"] == sum(row.stopped_trials for row in summary.sizes) == stopped > 0
    header, best, theorem, *_ = comparison_table(summary)
    assert (header[2], best[2], theorem[2]) == ("rate", *[str(study.winner(results, 60).learning_rate)] * 2)
    assert len(summary.sizes[0].theorem.trials) == 2
    page = render_report(study, summary, results)
    assert f"{stopped} of 16 search trials were stopped early" in page
    assert page.count('<figure class="plot') == 10
    assert not re.search(r"\b(nan|None|inf)\b", page)
