"""What `search.objective` decides: winners, profiles, the Pareto front, the ranking and the journal."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend
from simulation import rate_study, simulate, squared_error
from support import STORED, hardmax, play, result_of, tiny, write_config, write_table

from pipeline.analysis import ranking, summarize
from pipeline.core import InputError, Sizes
from pipeline.study import Objective, StudyFolder
from pipeline.trial import TrialResult, TrialSpec

GRID = {"sizes": [60], "space": {"h": [1, 2, 4, 8, 16], "I": 1, "N": 1, "L_n": [20, 60], "d_ff": 8}, "theorem": False}
OPTIMA = {"root_l2": 2, "brier": 2, "excess_risk": 8, "misclassification_risk": 8, "log_loss": 16}


def disagreeing(spec):
    """Each kind of error is least at another h, and L_n is idle."""
    h = spec.sizes.n_heads
    l2, excess, log = (0.01 * (1 + np.log2(h / best) ** 2) for best in (2, 8, 16))
    errors = {"excess_risk": excess, "misclassification_risk": 0.3 + excess}
    return result_of(spec, l2**0.5, **errors, log_loss=0.6 + log, excess_log_loss=log, h_used=h, nnz=h)


def grid(objective, **changes):
    return tiny(**GRID | {"search": {"sampler": "grid", "objective": objective}} | changes)[0]


def optuna_studies(folder):
    storage = optuna.storages.JournalStorage(JournalFileBackend(f"{folder}/journal.log"))
    return {name: optuna.load_study(study_name=name, storage=storage) for name in optuna.get_all_study_names(storage)}


@pytest.mark.parametrize("objective", [None, *OPTIMA])
def test_the_winner_is_refitted_and_ranked_first_with_its_ties(objective):
    study = grid(objective)
    results = play(study, [], disagreeing)
    summary, best = summarize(study, results), OPTIMA[objective or "root_l2"]
    assert (summary.selected_on, summary.sizes[0].best.h) == (objective or "root_l2", best)
    assert summary.sizes[0].search_score == getattr(study.winner(results, 60), summary.selected_on)
    ranked = [(one.trial.h, one.rank, one.n_tied, one.is_winner) for one in ranking(study, results)]
    assert (len(ranked), ranked[:2], ranked[2][1]) == (10, [(best, 1, 2, True), (best, 1, 2, False)], 3)


@pytest.mark.parametrize("sampler", ["caps", "tpe"])
def test_a_sampler_goes_where_the_objective_is_least(sampler):
    def late_heads(objective):
        space = GRID["space"] | {"h": {"low": 1, "high": 64, "log": True}, "L_n": {"low": 99, "high": 999}}
        study = grid(None, space=space, search={"sampler": sampler, "objective": objective, "trials": 14})
        results = play(study, [], lambda spec: disagreeing(spec).model_copy(update={"nnz": spec.sizes.max_nonzeros}))
        return np.median([result.h for result in results if result.phase == "search"][7:])

    assert late_heads("root_l2") <= 4 < late_heads("misclassification_risk")


def test_the_profiles_follow_the_objective():
    def learner(spec):
        h = min(spec.sizes.n_heads, spec.sizes.max_nonzeros)
        excess = squared_error(spec.n_samples, h, p=2)
        errors = {"excess_risk": excess, "misclassification_risk": 0.3 + excess, "h_used": h, "nnz": h}
        return result_of(spec, squared_error(spec.n_samples, h) ** 0.5, **errors)

    for objective, exponent in (("root_l2", 1 / 3), ("misclassification_risk", 1 / 5)):
        study = rate_study(search={"sampler": "grid", "trials": 2, "objective": objective})
        assert summarize(study, simulate(study, learner)).slopes["h"].estimate == pytest.approx(exponent, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_front_is_optunas(seed):
    values = np.random.default_rng(seed).integers(1, 9, (30, 2)).tolist()
    specs = (TrialSpec("search", 60, Sizes(h, 1, 1, 9, 9)) for h in range(30))
    trials = [result_of(spec, error, nnz=nnz) for spec, (error, nnz) in zip(specs, values, strict=True)]
    reference = optuna.create_study(directions=["minimize"] * 2)
    reference.add_trials(optuna.create_trial(values=pair) for pair in values)
    front = Objective("root_l2", "nnz").front(trials)
    assert sorted(trial.h for trial in front) == [trial.number for trial in reference.best_trials]


@pytest.mark.parametrize("profile", [False, True])
def test_of_two_objectives_the_sparsest_that_is_nearly_as_good_wins(profile):
    excess = {1: 0.05, 2: 0.0125, 4: 0.0115, 8: 0.01, 16: 0.03}

    def learner(spec):
        h = spec.sizes.n_heads
        return result_of(spec, excess[h] ** 0.5, nnz=h, h_used=h)

    study = grid(["nnz", "misclassification_risk"], profile=profile)
    results = play(study, [], learner)
    assert study.objective.goals == ("misclassification_risk", "nnz")
    assert summarize(study, results).sizes[0].best.h == 4
    assert {one.trial.h for one in ranking(study, results) if one.is_on_front} == {1, 2, 4, 8}


def test_folds_compare_the_objectives_own_blocks():
    task = {"kind": "file", "path": write_table("t.csv")}
    rows, noise = np.linspace(0.1, 0.2, 20), np.resize([0.05, -0.05], 20)

    def trial(h, brier, error):
        figures = {"brier": brier.mean(), "misclassification_risk": error.mean(), "nnz": h}
        blocks = {"brier_blocks": tuple(brier), "error_blocks": tuple(error)}
        return TrialResult.of(TrialSpec("search", 60, Sizes(h, 1, 1, 20, 8)), status="complete", **figures | blocks)

    trials = [trial(8, rows, rows), trial(2, rows, rows + 0.0001 + noise), trial(4, rows + 0.1, rows)]
    winners = [grid(name, task=task).best_of(trials).h for name in ("brier", "misclassification_risk")]
    assert winners == [2, 4]
    sparser_and_better = trial(1, rows + 0.1, rows - 0.001 + noise)
    default = trials[0].model_copy(update={"open_sizes": True})
    assert grid("misclassification_risk", task=task).best_of([default, sparser_and_better]) is sparser_and_better


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ("risk", "unknown value 'risk'"),
        ("nnz", "nnz alone is least for an empty model"),
        ("[brier, brier]", "give one objective, or a list of two different ones"),
        ("[brier, log_loss, nnz]", "give one objective, or a list of two"),
        ("[]", "give one objective"),
        ("excess_risk", "excess_risk needs the true posterior, which real data lacks; choose misclassification_risk"),
    ],
)
def test_a_bad_objective_is_refused_before_anything_is_written(objective, message):
    done = hardmax("run", write_table("t.csv"), "--set", f"search.objective={objective}")
    assert (done.returncode, f"search.objective: {message}" in done.stderr, Path("runs").exists()) == (2, True, False)


def test_a_real_study_gives_optunas_front_and_may_change_its_objective():
    task = {"kind": "file", "path": write_table("t.csv")}
    run = partial(hardmax, "run", write_config(task=task, sizes=[100], seeds=1, theorem=False), "--out", "study")
    assert run("--set", "search.objective=[log_loss, nnz]").returncode == 0
    ranked, search = pd.read_csv("study/tables/ranking.csv"), optuna_studies("study")["n=100"]
    assert search.metric_names == ["log_loss", "nnz"]
    assert {trial.user_attrs["key"] for trial in search.best_trials} == set(ranked.key[ranked.pareto_front])
    assert ranked.pareto_front[ranked.winner].tolist() == [True]
    assert "The winner is on the Pareto front" in Path("study/report.html").read_text()

    done = run("--set", "search.objective=misclassification_risk", "--set", "search.trials=5")
    assert (done.returncode, 'search.objective was ["log_loss", "nnz"]' in done.stderr) == (0, True)
    again = pd.read_csv("study/tables/ranking.csv")
    assert (len(again), set(ranked.key) < set(again.key)) == (len(ranked) + 1, True)
    assert again.misclassification_risk.is_monotonic_increasing
    assert "wins, unless a setting with no more nonzeros scores lower." in Path("study/report.html").read_text()
    assert len(optuna_studies("study")["n=100, by misclassification_risk"].trials) == 1


def test_trials_that_lack_a_measure_are_not_ranked_by_it():
    folder = StudyFolder(shutil.copytree(STORED / "v6/study", Path("study")))
    study = folder.read_study()
    for objective in ("log_loss", "misclassification_risk"):
        search = study.config.search.model_copy(update={"objective": (objective,)})
        with pytest.raises(InputError, match=f"recorded without what {objective} needs; choose another --out"):
            folder.check(type(study)(study.config.model_copy(update={"search": search}), study.facts))
