"""Logistic regression and boosting on a user's cells, where the encoder's limits do not hold."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from support import hardmax, tiny, write_config
from threadpoolctl import threadpool_info, threadpool_limits

from pipeline.baselines import fit_on_cells
from pipeline.files import Layout, Samples
from pipeline.model import UserDataset
from pipeline.trial import TrialSpec

pytest_plugins = ["stores"]


@pytest.fixture(autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


def error(name, cells, labels, n_levels=0, lengths=None):
    """On the last fifth of the rows. With levels, the first cell is a category."""
    cells = cells.reshape(len(cells), 1, -1) if cells.ndim < 3 else cells
    layout = Layout(*cells.shape[1:], levels={0: tuple(map(str, range(n_levels)))} if n_levels else {})
    classes = tuple(range(labels.max() + 1))
    samples = Samples(layout, cells.astype(float), labels.astype(int), classes, lengths=lengths)
    training, test = (UserDataset.of(samples, rows) for rows in np.split(np.arange(len(cells)), [len(cells) * 4 // 5]))
    each = fit_on_cells(name, training, 0).probabilities(samples.take(np.arange(len(training), len(cells))))
    return np.mean(each.argmax(axis=1) != test.y)


@pytest.mark.parametrize("name", ["logistic", "boosting"])
@pytest.mark.parametrize(("n_levels", "rows_each", "n_classes"), [(25, 30, 2), (40, 7, 2), (40, 9, 3), (2000, 8, 2)])
def test_levels_that_decide_the_label_are_learnt_however_many_or_rare(name, n_levels, rows_each, n_classes):
    rng = np.random.default_rng(0)
    level = np.tile(np.arange(n_levels), rows_each)
    cells = np.column_stack([level, rng.normal(size=len(level))])
    assert error(name, cells, rng.permutation(n_levels)[level] % n_classes, n_levels) < 0.02


@pytest.mark.parametrize("method", ["fit", "predict_proba"])
def test_boosting_a_small_table_takes_one_thread_so_that_a_busy_core_cannot_stall_it(method, monkeypatch):
    threads, original = set(), getattr(HistGradientBoostingClassifier, method)

    def counting(*arguments, **keywords):
        threads.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp")
        return original(*arguments, **keywords)

    monkeypatch.setattr(HistGradientBoostingClassifier, method, counting)
    width = np.random.default_rng(0).normal(size=(100, 1))
    with threadpool_limits(2, "openmp"):
        error("boosting", width, width[:, 0] > 0)
    assert threads == {1}


def test_a_level_for_every_row_does_not_give_the_training_labels_away():
    width = np.random.default_rng(0).normal(size=500)
    assert error("boosting", np.column_stack([np.arange(500), width]), width > 0, 500) < 0.03


@pytest.mark.parametrize("name", ["logistic", "boosting"])
@pytest.mark.parametrize("n_levels", [0, 3])
def test_a_gap_is_told_from_any_value_beside_columns_that_are_empty_or_huge(name, n_levels):
    rng = np.random.default_rng(0)
    values, is_gap = rng.integers(0, 3, 300), rng.random(300) < 0.4
    cells = np.column_stack([np.where(is_gap, np.nan, values), np.full(300, np.nan), 1e300 * rng.normal(size=300)])
    assert error(name, cells, is_gap, n_levels) == 0


def test_boosting_tells_values_apart_that_the_encoder_clips():
    x = np.random.default_rng(0).random(8000)
    x[::250], x[125::250] = 1000, 2000
    assert error("boosting", x, x == 2000) == 0


@pytest.mark.parametrize("name", ["logistic", "boosting"])
def test_a_sequences_length_shows(name):
    lengths = np.random.default_rng(0).integers(1, 5, 200)
    assert error(name, np.ones((200, 4, 1)), lengths > 2, lengths=lengths) == 0


def write_shops():
    shop = np.tile(np.arange(25), 12)
    table = {"shop": [f"shop {one}" for one in shop], "width": np.random.default_rng(0).normal(size=300)}
    pd.DataFrame(table | {"sold": shop % 2}).to_csv("t.csv", index=False)
    return {"kind": "file", "path": "t.csv"}


def test_the_command_and_a_study_give_boosting_the_categories():
    _, runner = tiny(task=write_shops(), sizes=[200])
    tested = json.loads(hardmax("fit", "t.csv", "--out", "model", "--max-nonzeros", 5, "--json").stdout)["test"]
    assert [tested["errors"][name]["estimate"] for name in ("logistic", "boosting")] == [0, 0]
    for name in ("logistic", "boosting", "tuned_boosting"):
        assert runner.run(TrialSpec.of_baseline(name, 200, 0)).result.misclassification_risk == 0


def test_the_report_says_what_the_baselines_got(store):
    keys = {"search": {"trials": 1, "folds": 1, "open_sizes": False}, "seeds": 1, "final_fit": False, "theorem": False}
    config = write_config(task=write_shops(), sizes=[100], baselines=["logistic", "boosting", "neighbours"], **keys)
    hardmax("run", config, "--out", "study", "--tracking-uri", store.uri)
    page = Path("study/report.html").read_text()
    assert all(words in page for words in ("for every level", "categories as categories", "inputs go to neighbours"))
    trials = pd.read_csv("study/trials.csv", dtype=str)
    for version, is_older in (("0.5.0", True), ("0.6.1", False)):
        trials.assign(version=version).to_csv("study/trials.csv", index=False)
        hardmax("report", "study")
        page = Path("study/report.html").read_text()
        assert ("32 commonest levels" in page, "for every level" in page) == (is_older, not is_older)
