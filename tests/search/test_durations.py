import pytest
from support import result_of, tiny

from pipeline.core import Sizes
from pipeline.search._durations import Durations
from pipeline.trial import TrialResult, TrialSpec

SIZES, LARGER = Sizes(16, 2, 4, 512, 32), Sizes(64, 2, 4, 512, 32)


def test_a_duration_is_the_estimate_scaled_by_the_fits_that_ran():
    study = tiny(search={"repeats": 2})[0]
    durations = Durations(study)
    durations.observe(TrialResult.skipped(TrialSpec("search", 60, LARGER, skip_note="too long"), "cpu"))
    assert not durations.is_measured
    durations.observe(result_of(TrialSpec("search", 60, SIZES), 0.1, seconds=3 * 2 * study.cost(60, SIZES).seconds))
    durations.observe(result_of(TrialSpec.of_baseline("constant", 60, 0), 0.1, seconds=1000))
    assert durations.usual(240) == pytest.approx(3 * study.cost(240, SIZES).seconds)
    assert durations.of(TrialSpec("refit", 240, LARGER, 0)) == pytest.approx(3 * study.cost(240, LARGER).seconds)
    assert durations.of(TrialSpec.of_baseline("constant", 60, 1)) == pytest.approx(1000)


def test_a_fit_on_several_cpus_counts_for_what_it_would_have_taken_on_one(monkeypatch):
    monkeypatch.setattr("pipeline.learners.Grow.parallel_share", lambda *_: 0.8)
    durations, spec = Durations(tiny()[0]), TrialSpec("refit", 60, SIZES, 0)
    durations.observe(result_of(spec, 0.1, seconds=4.0, threads=4))
    assert (durations.speed_up(spec, 4), durations.of(spec)) == pytest.approx((2.5, 10.0))
    assert Durations(tiny(resources={"gpus": 0.5})[0]).speed_up(spec, 4) == 1
