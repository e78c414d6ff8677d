"""Optuna's samplers by name, and samplers as objects."""

import math
from pathlib import Path

import optuna
import pytest
from support import SPLINES, TINY, hardmax, play, result_of, tiny, write_config

from pipeline import StudyError, run_study
from pipeline.search._choosing import chooser
from pipeline.trial import TrialSpec

LISTS = {"h": [2, 4, 8, 16], "I": [1, 2], "N": 1, "L_n": [20, 60, 200], "d_ff": 8}


def bowl(spec):
    h, _, _, budget, _ = spec.sizes
    return result_of(spec, 0.1 + math.log(h / 12) ** 2 + math.log(budget / 200) ** 2, nnz=budget)


def study_with(sampler, trials, space=None, **search):
    search |= {"sampler": sampler, "trials": trials, "warm_start": False}
    return tiny(sizes=[60], space=space or {}, search=search, theorem=False)[0]


def searched(study, results=(), **options):
    return [result for result in play(study, results, bowl, **options) if result.phase == "search"]


NAMES = [name for name in optuna.samplers.__all__ if name.endswith("Sampler") and not name.startswith("Base")]
NEED_MORE = {"CmaEsSampler", "GridSampler", "PartialFixedSampler"}  # a package, or options


@pytest.mark.parametrize("name", sorted(set(NAMES) - NEED_MORE))
@pytest.mark.parametrize("slots", [1, 4])
def test_each_sampler_tries_new_settings_of_the_space(name, slots):
    study = study_with(name, 9, LISTS, objective=["root_l2", "nnz"])
    settings = {result.setting for result in searched(study, slots=slots)}
    assert len(settings) == 9
    assert all(setting in study.space_at(60) for setting in settings)


def test_a_sampler_keeps_its_state_and_so_chooses_as_it_does_in_optuna():
    options = {"population_size": 6, "seed": 3}
    space = {"h": {"low": 1, "high": 999, "log": True}, "I": 1, "N": 1, "L_n": {"low": 9, "high": 9999}, "d_ff": 8}
    study = study_with({"class": "NSGAIISampler", "options": options}, 24, space)

    def objective(trial):
        h, budget = trial.suggest_int("h", 1, 999, log=True), trial.suggest_int("L_n", 9, 9999)
        return 0.1 + math.log(h / 12) ** 2 + math.log(budget / 200) ** 2

    plain = optuna.create_study(sampler=optuna.samplers.NSGAIISampler(**options))
    plain.optimize(objective, n_trials=60)
    distinct = list(dict.fromkeys((trial.params["h"], trial.params["L_n"]) for trial in plain.trials))
    assert [(result.h, result.L_n) for result in searched(study)] == distinct[:24]


def test_a_resumed_sequence_goes_on_where_it_stopped():
    study = study_with("QMCSampler", 50)
    whole = searched(study)
    assert [result.key for result in searched(study, whole[:40])] == [result.key for result in whole]


def test_options_name_the_configs_own_values_and_other_samplers(caplog):
    options = {"fixed_params": {"L_n": 60}, "base_sampler": {"class": "TPESampler"}}
    fixed = searched(study_with({"class": "PartialFixedSampler", "options": options}, 5, LISTS))
    assert {result.L_n for result in fixed} == {60}
    grid = {"h": [4, 16], "I": [2], "N": [1], "L_n": [20, 200], "d_ff": [8]}
    sampler = {"class": "optuna.samplers.GridSampler", "options": {"search_space": grid}}
    tried = [(result.h, result.I, result.L_n) for result in searched(study_with(sampler, 5, LISTS))]
    assert set(tried[:4]) == {(4, 2, 20), (4, 2, 200), (16, 2, 20), (16, 2, 200)}
    assert len(set(tried)) == 5
    assert "GridSampler only repeats itself at n = 60" in caplog.text


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ("TpeSampler", "Optuna has no TpeSampler; did you mean TPESampler?"),
        ("{class: tpe}", "tpe is built in and takes no options"),
        ("{class: GridSampler, options: {search_space: {h: [200], N: [1], L_n: [20]}}}", "is outside the space"),
        ("os.system", "os.system is no Optuna sampler"),
        ("nowhere.Sampler", "Sampler failed (ModuleNotFoundError: No module named 'nowhere'); install"),
        ("{class: TPESampler, options: {sed: 1}}", "unexpected keyword argument 'sed'); correct its options"),
        ("{class: GridSampler, options: {search_space: {h: [1]}}}", "GridSampler failed (ValueError"),
        ("{class: QMCSampler, object: 1}", "this QMCSampler was an object in Python"),
    ],
)
@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_sampler_that_cannot_search_is_refused_before_anything_is_written(command, sampler, message):
    done = hardmax(command, write_config(), "--set", f"search.sampler={sampler}")
    assert (done.returncode, message in done.stderr, Path("runs").exists()) == (2, True, False)


def test_a_sampler_that_breaks_later_ends_the_study_with_its_error():
    class Brittle(optuna.samplers.RandomSampler):
        def after_trial(self, *_):
            raise KeyError("generation")

    choose = chooser(study_with({"class": "Brittle", "object": 1}, 4), 60, [Brittle()])
    first = choose({}, 0)
    with pytest.raises(StudyError, match=r"Brittle failed \(KeyError: 'generation'\); finished trials are kept"):
        choose({first: bowl(TrialSpec.of("search", 60, first))}, 0)


@pytest.mark.slow
def test_run_study_takes_an_object_of_a_local_class_and_gives_the_ranking():
    class Upwards(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            return distribution.low + 3 * trial.number

    config = TINY | SPLINES | {"search": {"trials": 3, "warm_start": False}, "theorem": False, "seeds": 1}
    ranked = run_study(config, {"search.sampler": Upwards()}, out="study").ranking
    assert ranked.groupby("n_samples").h.agg(sorted).to_dict() == {60: [2, 5, 8], 240: [2, 5, 8]}
    assert ranked.groupby("n_samples").root_l2.is_monotonic_increasing.all()
    assert hardmax("run", "study/config.yaml", "--out", "study").returncode == 0
    more = hardmax("run", "study/config.yaml", "--out", "study", "--set", "search.trials=4")
    assert (more.returncode, "pass it to run_study again" in more.stderr) == (2, True)
