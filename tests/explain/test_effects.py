"""The columns that matter: measured on a function that is known, and shown by each command."""

import json
from io import StringIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import STORED, hardmax, shops, write_config

from pipeline import SparseEncoderClassifier
from pipeline.files import Layout, Samples
from pipeline.model import Effects, Model


def known(samples):
    """Column 0 acts alone, 1 and the category 2 only together, and 3 not at all."""
    x = samples.cells[:, 0]
    p = 0.5 + 0.3 * np.nan_to_num(x[:, 0]) + 0.1 * x[:, 1] * (x[:, 2] == samples.layout.levels[2].index("b"))
    return np.column_stack([1 - p, p])


@pytest.fixture(scope="module")
def measured():
    rng = np.random.default_rng(0)
    cells = rng.uniform(-1, 1, (4000, 1, 4))
    cells[:, 0, 2], cells[:400, 0, 0] = rng.integers(0, 2, 4000), np.nan
    return Effects.measure(known, Samples(Layout(1, 4, levels={2: ("a", "b")}), cells), range(4))


def test_importances_and_curves_are_those_of_the_function(measured):
    # Two uniform numbers on [-1, 1] are 2/3 apart on average, and one is 1/2 from 0.
    expected = {0: 0.3 * (0.81 * 2 / 3 + 0.18 / 2), 1: 0.1 * 2 / 3 / 2, 2: 0.1 / 2 / 2}
    assert {column.cell: column.importance for column in measured.columns} == pytest.approx(expected, rel=0.1)
    first, _, category = measured.columns
    assert (first.cell, first.values[-1], first.shares[-1], category.values) == (0, None, 0.1, ("a", "b"))
    assert np.array(first.curve)[:, 1] == pytest.approx(0.5 + 0.3 * np.array([*first.values[:-1], 0]), abs=0.01)


def test_only_columns_that_act_together_are_a_pair(measured):
    (pair,) = measured.pairs
    assert pair.cells == (1, 2)
    surface = np.reshape(pair.surface, (7, 2, 2))[..., 1]
    assert surface[:, 1] - surface[:, 0] == pytest.approx(0.1 * np.array(pair.values[0]), abs=2e-4)


def test_a_rows_contributions_are_against_the_columns_usual_values(measured):
    """Its categories are numbered otherwise than in training."""
    row = Samples(Layout(1, 4, levels={2: ("b",)}), np.array([[[0.5, -1.0, 0, 0.3]]]))
    assert measured.contributions(known, row, np.array([1]))[0] == pytest.approx([0.15, -0.1, -0.05], abs=0.01)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("effects"), shops(600)
    X.rename(columns={"colour": "=colour $a$"}).assign(kind=y).to_csv(folder / "shops.csv", index=False)
    assert hardmax("fit", folder / "shops.csv", "--out", folder / "model", "--max-nonzeros", 60).returncode == 0
    return folder


def test_explain_opens_with_the_ranking_and_draws_the_effects(fitted):
    lines = hardmax("explain", fitted / "model", "--out", "model.svg").stdout.splitlines()
    assert lines[2].startswith("# The columns that matter most")
    assert {line[4:15].strip() for line in lines[5:7]} == {"width", "=colour $a$"}
    texts = set(ElementTree.parse("model.svg").getroot().itertext())
    assert {"Each column's effect", "The strongest pairs", "=colour $a$", "red", "P(we, too)"} <= texts
    importances = json.loads(hardmax("explain", fitted / "model", "--json").stdout)["importances"]
    assert importances.get("depth", 0) < 0.02 < 0.2 < importances["width"]


def test_predict_gives_each_rows_reasons_as_text(fitted):
    Path("new.csv").write_text("width,=colour $a$,depth\n6500,green,\n4000,red,0.01\n")
    said = pd.read_csv(StringIO(hardmax("predict", fitted / "model", "new.csv", "--reasons", 4).stdout))
    assert said.prediction.tolist() == ["'=big", "we, too"]
    assert {reason.partition(" (+0.")[0] for reason in said.loc[0, ["reason_1", "reason_2"]]} == {
        "width is 6500",
        "'=colour $a$ is green",
    }
    assert said.reason_1[1].startswith("'=colour $a$ is red (+0.6")
    assert said.reason_4.isna().all()
    old = hardmax("predict", STORED / "v4/table.safetensors", "new.csv", "--reasons", 1)
    assert (old.returncode, "--reasons: that takes a table's model" in old.stderr) == (2, True)


def test_the_estimator_has_importances_and_keeps_them_with_its_classes_in_order():
    X = np.random.default_rng(0).uniform(-1, 1, (500, 3))
    model = SparseEncoderClassifier(random_state=0).fit(X, np.where(X[:, 1] > 0, "10", "9"))
    assert model.feature_importances_ == pytest.approx([0, 1, 0], abs=0.02)
    model.save("model")
    assert SparseEncoderClassifier.load("model").feature_importances_.tolist() == model.feature_importances_.tolist()
    saved = Model.load(Path("model"))
    assert saved.effects.columns[0].curve[-1][saved.classes.index("10")] > 0.95
    assert not hasattr(SparseEncoderClassifier(), "feature_importances_")


def test_a_sequences_columns_count_over_all_positions():
    X = np.random.default_rng(0).uniform(-1, 1, (500, 4, 2))
    model = SparseEncoderClassifier(random_state=0, pooling=False).fit(X, X[:, 0, 1] + X[:, 3, 1] > 0)
    assert model.feature_importances_ == pytest.approx([0, 1], abs=0.02)


def test_a_studys_report_names_the_columns(fitted):
    task = {"kind": "file", "path": str(fitted / "shops.csv")}
    search = {"trials": 1, "folds": 1, "open_sizes": False}
    assert hardmax("run", write_config(task=task, sizes="all", search=search, seeds=1, theorem=False)).returncode == 0
    assert hardmax("report", "runs/tiny", "--out", "again").returncode == 0
    for page in ("runs/tiny/report.html", "again/report.html"):
        assert ">=colour $a$</text>" in Path(page).read_text().partition('id="figure-columns"')[2]


def test_dates_and_times_are_shown_as_such():
    day, minute = np.random.default_rng(0).integers(0, [[1400], [1440]], (2, 600))
    table = {
        "opened": (np.datetime64("2020-01-01") + day).astype(str),
        "at": [f"{one // 60}:{one % 60:02}" for one in minute],
        "sold": (day > 500) & (minute > 600),
    }
    pd.DataFrame(table).to_csv("t.csv", index=False)
    assert hardmax("fit", "t.csv", "--out", "model", "--test-share", 0, "--max-nonzeros", 60).returncode == 0
    assert f"# {min(table['opened'])} to {max(table['opened'])}" in hardmax("explain", "model", "--out", "m.svg").stdout
    texts = {text.strip() for text in ElementTree.parse("m.svg").getroot().itertext()}
    layout, (pair,) = (model := Model.load(Path("model"))).layout, model.effects.pairs
    first = pair.values[pair.cells.index(layout.columns.index("opened"))][0]
    assert texts >= {"2021", "2022", "12:00", str(np.datetime64(int(first), "D"))}
