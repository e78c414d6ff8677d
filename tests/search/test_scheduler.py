"""The order and choice of trials, with real Optuna samplers on made-up scores."""

import itertools
import math
import statistics
from collections import Counter
from statistics import median

import pytest
import support
from support import STEPPED, result_of, tiny

from pipeline.core import Sizes
from pipeline.search._sampling import _abridged, choose
from pipeline.search._scheduler import Scheduler
from pipeline.study import Objective, Vacancy
from pipeline.trial import TrialSpec

SAMPLERS = ["caps", "tpe", "gp", "random", "grid"]


def bowl(spec):
    return 0.1 + math.log(spec.sizes.n_heads / 5) ** 2 + math.log(spec.sizes.max_nonzeros / 60) ** 2


def play(study, results=(), score=bowl, **options):
    def train(spec):
        return result_of(spec, score(spec), h_used=spec.sizes.n_heads, nnz=spec.sizes.max_nonzeros)

    return support.play(study, results, train, **options)


def keys(results):
    return [result.key for result in results]


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("slots", [1, 5])
def test_no_setting_is_tried_twice_and_a_small_space_is_used_up(sampler, slots):
    space = {"h": {"low": 4, "high": 6}, "I": 1, "N": [1, 8], "L_n": [20, 60], "d_ff": 8}
    study, _ = tiny(sizes=[60], space=space, search={"sampler": sampler, "trials": 50})
    results = play(study, slots=slots)
    searched = sorted(result.sizes for result in results if result.phase == "search")
    assert searched == list(itertools.product([4, 5, 6], [1], [1, 8], [20, 60], [8]))
    fresh = {(result.phase, result.sizes, result.seed) for result in results[12:]}
    settings = {"refit": Sizes(5, 1, 1, 60, 8), "theorem": study.prescription(60)}
    assert fresh == {(phase, sizes, seed) for phase, sizes in settings.items() for seed in (0, 1)}
    assert len(results) == 16


def test_a_grid_is_run_in_full_by_default():
    study, _ = tiny(sizes=[60], search={"sampler": "grid"})
    assert Counter(result.phase for result in play(study))["search"] == 8 * 2 * 2


def test_model_based_samplers_beat_random_search():
    def later_scores(sampler):
        studies = [tiny(sizes=[60], space={}, search={"sampler": sampler, "trials": 16}, seed=s)[0] for s in range(3)]
        return statistics.median(result.root_l2 for study in studies for result in play(study)[8:16])

    at_random = later_scores("random")
    assert later_scores("caps") < at_random / 2
    assert later_scores("tpe") < at_random / 2
    assert later_scores("gp") < at_random / 2


def searched(results, n):
    return [result.sizes for result in results if (result.phase, result.n_samples) == ("search", n)]


def test_each_size_starts_from_the_smaller_ones_winner_and_from_the_theorem_within_the_space():
    study, _ = tiny(space={"L_n": {"low": 16, "high": 500}}, search={"trials": 6})
    results = play(study)
    assert (study.prescription(60), study.prescription(240)) == ((4, 5, 45, 263, 10), (7, 6, 54, 747, 16))
    assert searched(results, 60)[0] == (4, 3, 8, 263, 128) != study.winner(results, 60).sizes
    assert searched(results, 240)[:2] == [study.winner(results, 60).sizes, (7, 3, 8, 500, 128)]


@pytest.mark.parametrize("slots", [2, 5, 100])
def test_the_winner_is_handed_on_however_many_workers_there_are(slots):
    study, _ = tiny(sizes=[60, 120, 240], space={}, search={"trials": 6})
    results = play(study, slots=slots)
    for smaller, larger in itertools.pairwise(study.sample_sizes):
        assert study.winner(results, smaller).sizes in searched(results, larger)
        assert len(searched(results, larger)) == 6


def started_at_once(study, slots):
    scheduler, started = Scheduler(study, []), []
    for free in range(slots, 0, -1):
        started += batch.specs if (batch := scheduler.next_batch(Vacancy(slots, free))) else ()
    return started


def test_no_worker_idles_while_a_size_waits_for_a_winner():
    started = started_at_once(tiny(sizes=[60, 120, 240], space={}, search={"trials": 6})[0], slots=100)
    assert Counter(spec.n_samples for spec in started if spec.phase == "search") == {60: 6, 120: 5, 240: 5}


def test_the_theorem_and_the_baselines_wait_for_nothing_unless_they_need_the_winners_rate():
    def first_phases(**changes):
        return {spec.phase for spec in started_at_once(tiny(baselines=["constant"], **changes)[0], slots=100)}

    assert first_phases() == {"search", "theorem", "baseline"}
    assert first_phases(**STEPPED) == {"search", "baseline"}


@pytest.mark.parametrize(("sampler", "trials", "at_once"), [("caps", 30, 8), ("tpe", 60, 15), ("random", 30, 30)])
def test_on_a_large_cluster_a_sampler_still_sees_scores_before_it_has_chosen_all(sampler, trials, at_once):
    study, _ = tiny(sizes=[60], space={}, search={"sampler": sampler, "trials": trials}, theorem=False)
    assert len(started_at_once(study, slots=100)) == at_once


def test_a_long_search_shows_its_sampler_the_best_the_running_and_a_sample_of_the_rest():
    space = tiny(space={})[0].space_at(60)
    specs = [TrialSpec.of("search", 60, space.point(number)) for number in range(1000)]
    history = {spec.setting: result_of(spec, 1 / number) if number else None for number, spec in enumerate(specs)}
    told, other = (_abridged(history, Objective("root_l2"), seed) for seed in (0, 1))
    assert len(told) == 101
    assert {spec.setting for spec in specs[:1] + specs[-50:]} <= told.keys() & other.keys() < told.keys()


@pytest.mark.parametrize("sampler", ["caps", "tpe"])
def test_late_in_a_long_search_the_choices_are_new_in_the_space_and_good(sampler):
    space, history = tiny(space={})[0].space_at(60), {}
    for seed in range(130):
        setting = choose(space, "random" if seed <= 100 else sampler, Objective("root_l2"), history, seed)
        assert (setting in space, setting in history, {type(size) for size in setting.sizes}) == (True, False, {int})
        spec = TrialSpec.of("search", 60, setting)
        history[setting] = result_of(spec, bowl(spec), h_used=spec.sizes.n_heads, nnz=spec.sizes.max_nonzeros)
    scores = [result.root_l2 for result in history.values()]
    assert median(scores[101:]) < median(scores[:101]) / 2


@pytest.mark.parametrize("search", [{"sampler": "random"}, {"sampler": "grid"}, {"warm_start": False}])
def test_a_cold_search_owes_nothing_to_the_theorem_or_to_other_sizes(search):
    study, _ = tiny(space={}, search={"trials": 5} | search)
    alone, _ = tiny(space={}, search={"trials": 5} | search, sizes=[240], theorem=False)
    assert searched(play(study), 240) == searched(play(alone), 240)


def test_a_resumed_study_goes_on_as_if_it_had_not_stopped():
    study, _ = tiny(space={}, search={"trials": 9})
    whole = play(study)
    for stop_after in (3, 15, 21):
        assert keys(play(study, play(study, stop_after=stop_after))) == keys(whole)


def test_more_trials_seeds_and_sizes_add_only_what_is_missing():
    first = play(tiny()[0])
    assert play(tiny()[0], first) == first
    study, _ = tiny(sizes=[60, 240, 960], seeds=3, search={"trials": 6})
    results = play(study, first)
    assert len(set(keys(results))) == len(results)
    for n in study.sample_sizes:
        refits = [
            r.seed for r in results if (r.phase, r.n_samples, r.sizes) == ("refit", n, study.winner(results, n).sizes)
        ]
        assert (len(study.searched(results, n)), sorted(refits)) == (6, [0, 1, 2])


def test_trials_outside_a_narrowed_space_no_longer_count():
    study, _ = tiny(sizes=[60], space={"h": [40, 50], "I": 1, "N": 1, "L_n": 60})
    results = play(study, play(tiny()[0]))
    assert study.winner(results, 60).sizes == Sizes(40, 1, 1, 60, 128)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_failed_trials_never_win(sampler):
    study, _ = tiny(sizes=[60], search={"sampler": sampler, "trials": 12})
    results = play(study, score=lambda spec: None if spec.sizes.max_nonzeros == 60 else bowl(spec))
    assert {result.status for result in results if result.phase == "search"} == {"complete", "failed"}
    assert {result.L_n for result in results if result.phase == "refit"} == {20}
    assert "refit" not in {result.phase for result in play(study, score=lambda spec: None)}


def test_a_winner_that_is_the_theorems_setting_is_trained_once():
    study, _ = tiny(sizes=[60], space=tiny()[0].prescription(60).by_symbol())
    trained = []
    results = play(study, score=lambda spec: trained.append(spec.phase) or 0.1, slots=4)
    assert trained == ["search", "theorem", "theorem"]
    assert Counter(result.phase for result in results) == {"search": 1, "refit": 2, "theorem": 2}


def test_an_extension_does_not_repeat_a_fit_of_the_other_phase():
    space, trained = tiny()[0].prescription(60).by_symbol(), []
    for before in (tiny(sizes=[60])[0], tiny(sizes=[60], space=space, theorem=False)[0]):
        study, _ = tiny(sizes=[60], space=space)
        results = play(study, play(before), score=lambda spec: trained.append(spec.phase) or 0.1)
        at_prescription = Counter(result.phase for result in results if result.sizes == study.prescription(60))
        assert at_prescription == {"search": 1, "refit": 2, "theorem": 2}
    assert trained == ["search"]


def test_progress_counts_down_to_nothing():
    study, _ = tiny()
    start, middle, end = (Scheduler(study, play(study, stop_after=count)).progress()[0] for count in (0, 3, 16))
    assert (start.done, start.left, start.best, start.work_left) == (0, 8, None, None)
    assert (middle.done, middle.left) == (3, 5)
    assert middle.work_left > 0
    assert (end.done, end.left, end.work_left) == (8, 0, 0)


@pytest.mark.parametrize("search", [{"trials": 5}, {"sampler": "random", "trials": 12}])
def test_a_lone_workers_order_owes_nothing_to_where_its_batches_end(search):
    study, _ = tiny(space={}, search=search, profile=True, baselines=["constant"], seeds=4)

    def order(seconds):
        def train(spec):
            return result_of(spec, bowl(spec), h_used=spec.sizes.n_heads, nnz=spec.sizes.max_nonzeros, seconds=seconds)

        return keys(support.play(study, [], train))

    assert order(seconds=1e-4) == order(seconds=0.3) == order(seconds=100)


def test_short_fits_go_in_batches_and_those_on_the_same_data_are_neighbours():
    study, _ = tiny(sizes=[60], baselines=["constant", "logistic"], seeds=3, theorem=False)
    results = play(study, stop_after=6)
    assert Counter(result.phase for result in results) == {"search": 4, "refit": 2}
    scheduler = Scheduler(study, results)
    refits, baselines = (scheduler.next_batch(Vacancy()).specs for _ in range(2))
    assert [(spec.phase, spec.seed) for spec in refits] == [("refit", 2)]
    assert [(spec.phase, spec.seed) for spec in baselines] == [("baseline", seed) for seed in (0, 0, 1, 1, 2, 2)]


def test_idle_workers_do_not_make_a_study_without_profiles_rank_its_trials_after_each(monkeypatch):
    """With folds, each ranking looks at every trial."""
    study, rankings = tiny(sizes=[60], space={}, search={"sampler": "random", "trials": 30}, theorem=False)[0], []
    best_of = type(study).best_of
    monkeypatch.setattr(type(study), "best_of", lambda *arguments: rankings.append(1) or best_of(*arguments))
    play(study, slots=100)
    assert len(rankings) == 1
