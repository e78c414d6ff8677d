"""A new study of real data: sizes as upper limits, cross-validation, the open-size fit and the final fit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import assert_recorded_once, hardmax, mlflow_runs, tiny, write_config, write_table

from pipeline.core import InputError, Sizes, derive_seed
from pipeline.data import TableSource
from pipeline.files import Layout, Samples
from pipeline.model import fit_model
from pipeline.trial import TrialSpec, data_seed, risks
from pipeline.trial._risks import row_losses

pytest_plugins = ["stores"]

OUT = Path("runs/tiny")


def task(rows=300):
    return {"kind": "file", "path": str(write_table(Path("t.csv").absolute(), rows))}


@pytest.fixture
def run(store):
    def run(*flags, **changes):
        keys = {"task": task(), "sizes": [60, "all"], "search": {"trials": 2}, "theorem": False, "seeds": 1} | changes
        return hardmax("run", write_config(**keys), "--tracking-uri", store.uri, *flags)

    return run


def test_the_folders_model_is_the_winner_on_all_rows_but_the_test_rows(run, store):
    done = run()
    trials, summary = assert_recorded_once(OUT, store.uri), json.loads((OUT / "summary.json").read_text())
    assert trials.phase.value_counts().to_dict() == {"search": 10, "refit": 2, "open": 2, "final": 1}
    assert (trials.nnz <= trials.L_n).all()
    assert trials.h.max() < 300
    (key,), model = trials.index[trials.phase == "final"], summary["winning_model"]
    assert (model["key"], model["n_samples"], model["is_final_fit"]) == (key, 240, True)
    assert key.replace("final-n240", "refit-n210") in summary["sizes"][-1]["best"]["trials"]
    assert (
        hardmax("predict", OUT, "t.csv").stdout == hardmax("predict", OUT / f"models/{key}.safetensors", "t.csv").stdout
    )
    assert summary["sizes"][-1]["open"]["brier"] == trials.brier["open-n210-open-seed0"]
    for text in (" ".join(done.stdout.split()), (OUT / "report.html").read_text()):
        assert ("open-size fit" in text, "fitted again on all 240 rows" in text) == (True, True)
    client, runs = mlflow_runs(store.uri)
    assert [logged.tags["trial_key"] for logged in client.search_logged_models([runs[0].info.experiment_id])] == [key]
    assert "trials done" not in run().stderr


def test_where_limits_only_harm_the_winner_is_no_worse_than_the_model_that_fit_tests(run):
    summary = json.loads(run("--json", space={"h": 1, "I": 1, "N": 1, "L_n": [1, 2], "d_ff": 1}).stdout)
    fitted = json.loads(hardmax("fit", "t.csv", "--out", "model", "--json").stdout)["test"]
    assert (summary["sizes"][-1]["best_is_open"], summary["sizes"][-1]["penalty"]) == (True, None)
    assert summary["winning_model"]["brier"] == fitted["brier"]["encoder"]
    assert summary["winning_model"]["confusion"] == fitted["confusion"]


def test_the_mode_is_part_of_a_studys_identity_and_is_kept_where_a_config_is_silent(run):
    assert json.loads(run("--json", mode="use_up").stdout)["mode"] == "use_up"
    assert not pd.read_csv(OUT / "trials.csv").open_sizes.any()
    assert json.loads(run("--json").stdout)["mode"] == "use_up"
    refused = run(mode="at_most")
    assert (refused.returncode, "mode was use_up and is now at_most" in refused.stderr) == (2, True)


def test_a_final_fit_over_the_limits_is_said_to_be_missing(run):
    study = tiny(task=task(4000), sizes=[60])[0]
    limit = study.cost(1000, Sizes(1, 1, 1, 20, 8)).seconds
    done = run(
        "--set",
        f"task.path={write_table('large.csv', 4000)}",
        sizes=[60],
        limits={"seconds": limit},
        search={"trials": 2, "open_sizes": False, "folds": 1},
        space={"h": 1, "I": 1, "N": 1, "L_n": 20, "d_ff": 8},
    )
    assert done.returncode == 0
    assert "The final fit, on all rows outside the test part, was skipped" in " ".join(done.stdout.split())
    assert json.loads((OUT / "summary.json").read_text())["winning_model"]["key"].startswith("refit-n60")


def test_limits_are_not_used_up_unless_that_is_asked_for():
    spec = TrialSpec("refit", 200, Sizes(40, 3, 8, 600, 64), seed=0)
    lean, full = (tiny(task=task(), sizes=[200], mode=mode)[1].run(spec).result for mode in (None, "use_up"))
    assert lean.nnz < full.nnz / 2
    assert tiny()[0].mode == "use_up"


@pytest.mark.parametrize(("rows", "folds"), [(300, 8), (5000, 4), (20_000, 1)])
def test_a_table_gets_the_folds_that_its_rows_need(rows, folds):
    assert tiny(task=task(rows), sizes=[100])[0].config.search.folds == folds


def test_a_search_trials_score_is_the_mean_over_all_rows_outside_the_test_part():
    study, runner = tiny(task=task(301), sizes=["all"])
    spec = TrialSpec("search", 211, Sizes(4, 1, 2, 30, 8))
    draw, total = data_seed(0, spec, 0), 0.0
    for training, validation in runner.source.folds(211, draw, 8):
        model = fit_model(training, runner.learner, spec.sizes, study.mode, derive_seed(draw, "learner"))
        total += risks(model.decision_function(validation), validation)["brier"] * len(validation)
    result = runner.run(spec).result
    assert result.brier == pytest.approx(total / 241)
    assert np.mean(result.brier_blocks) == pytest.approx(result.brier, rel=0.05)


@pytest.mark.parametrize("group_sizes", [None, [3] * 100, [90, 60, 50, 40, 30, 30], [200] + [20] * 5])
def test_folds_share_no_row_and_no_group_with_each_other_or_the_test_part(group_sizes):
    rows = np.arange(300)
    groups = group_sizes and np.repeat(np.arange(len(group_sizes)), group_sizes)
    source = TableSource(Samples(Layout(1, 1), rows[:, None, None] * 1.0, rows % 2, (0, 1), groups), "t", 0)
    unit = rows if groups is None else groups

    def units(data):
        return set(unit[data.x.ravel().astype(int)])

    held_out = []
    for training, validation in source.folds(300, 0, 8):
        assert not units(training) & units(validation)
        assert units(training) | units(validation) == set(unit) - units(source.test())
        assert groups is not None or abs(validation.y.mean() - 0.5) < 0.05
        held_out += units(validation)
    assert len(held_out) == len(set(held_out))


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"search": {"folds": 2}}, "search.folds"),
        ({"final_fit": True}, "final_fit"),
        ({"search": {"open_sizes": True}}, "search.open_sizes"),
    ],
)
def test_keys_for_real_data_are_refused_on_a_synthetic_task(changes, key):
    with pytest.raises(InputError, match=f"^{key}: .*real data"):
        tiny(**changes)


@pytest.mark.parametrize(("rows", "n_samples", "scored"), [("all", 60, 300), (100, 60, 100), (100, 200, 200)])
def test_a_fit_is_validated_on_no_more_rows_than_it_needs_and_tested_on_all(rows, n_samples, scored, monkeypatch):
    _, runner = tiny(task=task(3000), search={"folds": 1, "validation_rows": rows})
    counts = []
    for module in ("_runner", "_risks"):
        monkeypatch.setattr(
            f"pipeline.trial.{module}.row_losses", lambda f, data: counts.append(len(data)) or row_losses(f, data)
        )
    for phase, seed in (("search", None), ("refit", 0)):
        runner.run(TrialSpec(phase, n_samples, Sizes(2, 1, 1, 20, 4), seed))
    assert counts == [scored, 600, scored]
