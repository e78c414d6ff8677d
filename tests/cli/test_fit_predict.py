"""`hardmax fit`, `predict` and `explain`, from a user's file to a user's file."""

import json
import shutil
import subprocess
import sys
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import hardmax, shops

from pipeline.cli._predict import _as_text
from pipeline.files import Layout
from pipeline.model import Model, Preprocessor

STORED = Path(__file__).parents[1] / "stored"
SMALL = ["--out", "model", "--max-nonzeros", 40]


def write_shops(name, rows, seed=0):
    X, y = shops(rows, seed)
    X.assign(kind=y).to_csv(name, index=False)
    return y


def predicted(*arguments):
    done = hardmax("predict", *arguments)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(StringIO(done.stdout), dtype={"prediction": str})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A model of the shops, and what `fit` printed."""
    folder = tmp_path_factory.mktemp("fitted")
    write_shops(folder / "shops.csv", 500)
    done = hardmax("fit", folder / "shops.csv", "--out", folder / "new/model", "--max-nonzeros", 40)
    assert done.returncode == 0, done.stderr
    return folder / "new/model", done.stdout


def test_fit_reports_the_test_error_beside_the_baselines_and_then_uses_every_row(fitted):
    for text in ("majority class", "logistic regression", "gradient boosting", "we, too", "tested on 100 others"):
        assert text in fitted[1]
    assert fitted[1].endswith("in 3 encoders, fitted on all 500 samples\n")


def test_a_test_file_is_only_tested_on():
    write_shops("train.csv", 200)
    truth = write_shops("test.csv", 100, seed=1)
    report = json.loads(hardmax("fit", "train.csv", "--test", "test.csv", *SMALL, "--json").stdout)
    said, with_test = predicted("model", "test.csv").prediction.str.lstrip("'"), Path("model").read_bytes()
    assert report["test"]["errors"]["encoder"]["estimate"] == pytest.approx((said != truth).mean())
    assert report["test"]["confusion"] == pd.crosstab(truth, said).to_numpy().tolist()
    assert report["test"]["errors"]["constant"]["low"] > 0.4
    hardmax("fit", "train.csv", "--test-share", 0, *SMALL)
    assert (report["n_samples"], Path("model").read_bytes()) == (200, with_test)


def test_predict_matches_columns_by_name_and_keeps_the_order_of_the_rows(fitted, monkeypatch):
    X, y = shops(300, seed=2)
    X.assign(extra="x")[["extra", "depth", "colour", "width"]].rename(columns=str.upper).to_parquet("new.parquet")
    table = predicted(fitted[0], "new.parquet")
    assert list(table) == ["prediction", "probability_=big", "probability_small", "probability_we, too"]
    assert set(table.prediction) == {"'=big", "small", "we, too"}
    assert (table.prediction.str.lstrip("'") == y).mean() > 0.95
    np.testing.assert_allclose(table.iloc[:, 1:].sum(axis=1), 1, atol=2e-6)
    X.to_csv("new.csv", index=False)
    assert hardmax("predict", fitted[0], "new.csv", "--out", "said.csv").stdout == ""
    pd.testing.assert_frame_equal(pd.read_csv("said.csv"), table)


def test_sequences_in_long_format_come_back_with_their_ids_and_numbers_stay_numbers():
    rng = np.random.default_rng(0)
    rows = [
        (f"@{one}", step, level + rng.normal(0, 0.1), level)
        for one, level in enumerate(rng.choice([-1, 1], 60))
        for step in range(2 + one % 2)
    ]
    table = pd.DataFrame(rows, columns=["who", "step", "value", "sign"])
    table.to_csv("long.csv", index=False)
    assert hardmax("fit", "long.csv", "--id", "who", "--position", "step", *SMALL).returncode == 0
    said, expected = predicted("model", "long.csv"), table.drop_duplicates("who")
    assert (list(said.who), list(said.prediction)) == (list("'" + expected.who), list(expected.sign.astype(str)))


def test_explain_prints_a_program_that_predicts_alike(fitted):
    write_shops("new.csv", 50, seed=3)
    Path("new.csv").write_text(Path("new.csv").read_text().replace(",red", ", Red"))
    exec(hardmax("explain", fitted[0]).stdout, names := {})
    said = [names["predict"](row) for row in pd.read_csv("new.csv").to_dict("records")]
    assert said == predicted(fitted[0], "new.csv").prediction.str.lstrip("'").tolist()


def test_a_row_of_empty_cells_is_not_left_out_in_silence(fitted):
    Path("new.csv").write_text("width,colour,depth\n1,red,0\n\n,,\nNA,,\n,,\n")
    done = hardmax("predict", fitted[0], "new.csv")
    assert (done.stdout.count("\n"), done.stderr.count("warning")) == (3, 1)
    assert "as in line 4" in done.stderr


def test_bad_input_gets_one_line_and_loses_nothing(fitted):
    write_shops("shops.csv", 100)
    Path("short.csv").write_text("width,colour\n1,red\n")
    Path("cut").write_bytes(fitted[0].read_bytes()[:-1])
    Path("kept.csv").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments, message in (
        (["fit", "shops.csv", "--out", "shops.csv"], "is an input"),
        (["fit", "shops.csv", "--out", "."], "is a folder"),
        (["fit", "shops.csv", "--out", "/proc/m"], "cannot write to /proc"),
        (["fit", "shops.csv", "--out", "m", "--label", "knd"], "did you mean kind?"),
        (["fit", "shops.csv", "--out", "m", "--shape", "two"], "as in 24x1"),
        (["fit", "shops.csv", "--out", "m", "--test-share", "nan"], "from 0 to 0.5"),
        (["fit", "shops.csv", "--out", "m", "--test-share", "0.1", "--test", "shops.csv"], "one of the two"),
        (["predict", fitted[0], "short.csv", "--out", "kept.csv"], "depth"),
        (["predict", "cut", "shops.csv"], "damaged"),
        (["predict", "shops.csv", "cut"], "not a hardmax model"),
        (["predict", ".", "shops.csv"], "holds no study"),
        (["explain", "nothing"], "there is no nothing"),
    ):
        done = hardmax(*arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
        assert message in done.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_preparation_knows_the_training_rows_alone():
    layout = Layout(1, 2, ("size", "colour"), {1: ("blue", "green", "red")})
    cells = np.array([[[1, 2]], [[2, 0]], [[9, 2]], [[np.nan, 0]], [[1000, 1]], [[4, np.nan]]])
    preprocessor = Preprocessor.fit(cells[:4], layout)
    assert preprocessor.names() == [["size", "colour is blue", "colour is red", "size is missing"]]
    x = preprocessor(cells[3:], layout) * preprocessor.scaling.spread + preprocessor.scaling.centre
    np.testing.assert_allclose(x[:, 0], [[2, 1, 0, 1], [9, 0, 0, 0], [4, 0, 0, 0]], atol=1e-12)


def test_probabilities_have_six_decimals():
    rows = np.vstack([np.random.default_rng(0).random((50, 3)), [0, 1, 0.9999996], [0.0099999, 1e-9, 0.5]])
    assert _as_text(rows).to_pylist() == [",".join(f"{p:.6f}" for p in row) for row in rows]


def test_a_model_of_each_format_predicts_as_it_did():
    Path("new.csv").write_text("depth,width,colour\n0.01,4000,red\n,5350,blue\n0,9e9,pink\n0.02,4000,blue\n")
    first = predicted(STORED / "v1/table.safetensors", "new.csv")
    assert first.probability_yes[[0, 2]].tolist() == pytest.approx([0, 0.986181])
    second = predicted(STORED / "v4/table.safetensors", "new.csv")
    assert second.prediction.tolist() == ["we, too", "'=big", "'=big", "small"]
    Path("again").write_bytes(Model.load(STORED / "v4/table.safetensors").serialize())
    pd.testing.assert_frame_equal(predicted("again", "new.csv"), second)
    newest = STORED / "model-v4/genes.safetensors"
    assert Model.load(newest).serialize() == newest.read_bytes()


@pytest.mark.parametrize("version", ["v1", "v3"])
def test_a_studys_folder_stands_for_its_winner(version):
    from pipeline import SparseEncoder
    from pipeline.analysis import winning_model
    from pipeline.study import StudyFolder

    folder = StudyFolder(shutil.copytree(STORED / version / "study", Path("study")))
    facts = folder.read_study().facts
    np.savez("new.npz", X=(x := np.random.default_rng(0).uniform(-1, 1, (9, facts.seq_len, facts.d_token))))
    f = SparseEncoder.load(winning_model(folder))(x).detach().numpy()
    np.testing.assert_allclose(predicted("study", "new.npz").probability_1, f.clip(0, 1), atol=1e-6)


def test_fit_and_predict_need_no_ray_mlflow_or_optuna():
    write_shops("shops.csv", 100)
    program = """
import sys
sys.modules.update(ray=None, mlflow=None, optuna=None)
from pipeline.cli._commands import app
app(["fit", "shops.csv", "--out", "model", "--max-nonzeros", "9"], standalone_mode=False)
app(["predict", "model", "shops.csv", "--out", "said.csv"], standalone_mode=False)
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    assert len(pd.read_csv("said.csv")) == 100
