"""The scheduler on many workers, against a simulated clock."""

from collections import Counter

import pytest
from simulation import rate_study, train

from pipeline.events import Advanced
from pipeline.search import Durations, replay
from pipeline.search._scheduler import Scheduler
from pipeline.search._widths import Demand, Occupancy
from pipeline.study import Vacancy
from pipeline.trial import TrialSpec
from pipeline.wording._events import clock, time_left


def course(study, slots):
    durations = Durations(study)
    return replay(study, slots, lambda spec: train(spec).model_copy(update={"seconds": durations.of(spec)}))


@pytest.fixture
def study(monkeypatch):
    monkeypatch.setattr("pipeline.learners.Grow.parallel_share", lambda *_: 0.95)
    return rate_study(sizes=[1000, 300_000], theorem=True, seeds=4, limits={"seconds": 10**6, "gigabytes": 100})


@pytest.mark.parametrize("slots", [2, 7, 40, 200])
def test_each_trial_that_a_lone_worker_runs_is_run_once_and_no_slot_is_taken_twice(study, slots):
    results = course(study, slots).results
    keys = Counter(result.key for result in results)
    assert set(keys.values()) == {1}
    assert {result.key for result in course(study, 1).results} <= keys.keys()
    for moment in (result.finished_at - result.seconds / 2 for result in results if result.seconds > 10):
        running = [one for one in results if one.finished_at - one.seconds < moment < one.finished_at - 1]
        assert sum(one.threads or 1 for one in running) <= slots


def test_the_longest_fits_start_first_and_only_with_cpus_to_spare_take_several(study):
    alone, few, many = (course(study, slots) for slots in (1, 4, 64))
    longest = max(result.seconds for result in alone.results)
    assert alone.seconds / few.seconds > 3.5
    assert many.seconds < longest / 2
    for result in many.results:
        if (result.phase, result.n_samples) == ("theorem", 300_000):
            assert (result.threads >= 4, result.finished_at - result.seconds < 5) == (True, True)
    assert {result.threads for result in many.results if result.n_samples == 1000} == {None}


@pytest.mark.parametrize(("busy_for", "width"), [(10, (8, 10)), (5000, (1, 0)), (-10, (1, 0))])
def test_a_fit_waits_for_more_slots_only_if_it_then_ends_sooner_and_they_are_not_overdue(busy_for, width):
    occupancy = Occupancy(lambda: 0.0)
    occupancy.add("another", busy_for, slots=7)
    demand = Demand(seconds=1000, path=1000, speed_up=float, n_waiting=1, n_in_all=1, can_wait=True)
    assert occupancy.width(demand, Vacancy(8, 1, 1, 8), horizon=100) == width


def test_the_time_left_is_no_less_than_that_of_the_longest_running_fit(study):
    scheduler = Scheduler(
        study, [train(TrialSpec.of("search", 1000, study.space_at(1000).point(0)))], clock=lambda: 0.0
    )
    (spec,) = scheduler.next_batch(Vacancy(10_000, 10_000)).specs
    assert (spec.phase, spec.n_samples) == ("theorem", 300_000)
    longest = max(size.longest_left for size in scheduler.progress())
    assert longest > 100
    assert clock(longest) in time_left(Advanced(scheduler.progress(), "root_l2", 10_000, 0.0))
