"""`hardmax fit`, the estimator and a trial give one model, and each reads the others' files."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import hardmax, shops, tiny

from pipeline import InputError, SparseEncoderClassifier
from pipeline.core import OPEN_SIZES, Dataset, Mode, Setting, Sizes
from pipeline.learners import Grow
from pipeline.model import Model, fit_model


def table(kind, rows=240):
    """Rounded, so that its CSV holds the same numbers."""
    X, y = shops(rows)
    X = X.round(5)
    y = np.where(np.random.default_rng(1).random(rows) < 0.1, y[::-1], y)
    return (X, y) if kind == "mixed" else (X[["width", "depth"]], (y == "small").astype(int))


def weights(path):
    return [(list(encoder.coordinates()), encoder.values.tolist()) for encoder in Model.load(Path(path)).encoders]


def predicted(model, data):
    done = hardmax("predict", model, data)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(StringIO(done.stdout)).filter(like="probability_").to_numpy()


@pytest.mark.parametrize(("kind", "seed", "limit"), [("mixed", 0, None), ("numbers", 7, None), ("numbers", 0, 12)])
def test_the_command_and_the_estimator_give_the_same_weights(kind, seed, limit):
    X, y = table(kind)
    X.assign(y=y).to_csv("t.csv", index=False)
    hardmax("fit", "t.csv", "--out", "command", "--seed", seed, *(["--max-nonzeros", limit] if limit else []))
    SparseEncoderClassifier(random_state=seed, max_nonzeros=limit, device="cpu").fit(X, y).save("estimator")
    assert weights("command") == weights("estimator")
    assert 1 < len(weights("command")[0][1]) <= (limit or 2000)
    np.testing.assert_array_equal(predicted("command", "t.csv"), predicted("estimator", "t.csv"))


@pytest.mark.parametrize(("mode", "sizes"), [("at_most", OPEN_SIZES), ("use_up", Sizes(6, 2, 4, 60, 6))])
def test_a_trial_gives_them_too(mode, sizes):
    X, y = table("mixed")
    X.assign(y=y).to_csv("t.csv", index=False)
    X.assign(y=y)[:50].to_csv("new.csv", index=False)
    study, runner = tiny(task={"kind": "file", "path": "t.csv", "test": "new.csv"}, sizes=[100], mode=mode, seed=3)
    Path("trial").write_bytes(runner.run(study.final_trial(Setting(sizes))).model)
    SparseEncoderClassifier(random_state=3, device="cpu", layout="packed", **sizes.given).fit(X, y).save("estimator")
    assert weights("trial") == weights("estimator")


@pytest.mark.parametrize("form", ["mixed", "numbers", "array", "sequences"])
@pytest.mark.parametrize("labels", [[0, 1], ["0", "1"], [False, True], [-1.0, 1.0], ["no", "sí"]])
def test_a_saved_classifier_is_loaded_as_it_was(form, labels):
    X, y = table("mixed" if form == "mixed" else "numbers", 80)
    y = np.array(labels)[(X.width > 5000).to_numpy(int)]
    X = {"array": lambda: X.to_numpy(), "sequences": lambda: X.to_numpy()[:, :, None]}.get(form, lambda: X)()
    model = SparseEncoderClassifier(max_nonzeros=12, random_state=0).fit(X, y)
    model.save("model")
    loaded = SparseEncoderClassifier.load("model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert loaded.n_features_in_ == model.n_features_in_


def test_the_commands_model_takes_frames_by_name_and_arrays_by_place():
    X, y = table("numbers")
    X.assign(y=y).to_csv("t.csv", index=False)
    nnz = json.loads(hardmax("fit", "t.csv", "--out", "model", "--json").stdout)["nnz"]
    model = SparseEncoderClassifier.load("model")
    assert (model.encoder_.nnz, model.classes_.tolist(), list(model.feature_names_in_)) == (nnz, [0, 1], list(X))
    for given in (X[["depth", "width"]].assign(other=1), X.to_numpy()):
        np.testing.assert_allclose(model.predict_proba(given), predicted("model", "t.csv"), atol=1e-6)
    with pytest.raises(InputError, match=r"give it the \(1, 2\)"):
        model.predict(np.zeros((2, 3)))


def test_further_training_is_saved_and_explained():
    X, y = table("numbers")
    model = SparseEncoderClassifier(max_nonzeros=12, random_state=0).fit(X, y)
    model.encoder_.values.data *= 0.9
    model.save("model")
    np.testing.assert_array_equal(SparseEncoderClassifier.load("model").predict_proba(X), model.predict_proba(X))
    assert "width" in json.loads(hardmax("explain", "model", "--json").stdout)["columns"]


@pytest.mark.parametrize("labels", [["no", "Yes"], ["2", "10"], ["b", "C", "a"]])
def test_labels_that_a_file_sorts_otherwise_give_the_same_model_and_sorted_classes(labels):
    X, _ = table("numbers")
    y = np.array(labels)[np.digitize(X.width + 40_000 * X.depth.fillna(0), [5000, 6500][: len(labels) - 1])]
    X.assign(y=y).to_parquet("t.parquet")
    hardmax("fit", "t.parquet", "--out", "model", "--test-share", 0)
    fitted, loaded = (
        SparseEncoderClassifier(random_state=0, device="cpu").fit(X, y),
        SparseEncoderClassifier.load("model"),
    )
    said = pd.read_csv(StringIO(hardmax("predict", "model", "t.parquet").stdout))
    for model in (fitted, loaded):
        assert model.classes_.tolist() == sorted(model.classes_.tolist())
        columns = [f"probability_{label}" for label in model.classes_]
        np.testing.assert_allclose(model.predict_proba(X), said[columns], atol=1e-6)


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.0], [False, True], ["NA", "x,y"]])
def test_a_files_labels_come_back_as_pandas_reads_them(labels):
    X, _ = table("numbers", 80)
    X.assign(y=np.array(labels)[(X.width > 5000).to_numpy(int)]).to_csv("t.csv", index=False)
    hardmax("fit", "t.csv", "--out", "model", "--test-share", 0, "--categorical", "y")
    assert SparseEncoderClassifier.load("model").score(X, pd.read_csv("t.csv", keep_default_na=False).y) > 0.9


def test_sequences_of_one_token_are_loaded_too():
    X = np.random.default_rng(0).normal(size=(60, 1, 3))
    model = SparseEncoderClassifier(max_nonzeros=12, random_state=0).fit(X, X[:, 0, 0] > 0)
    model.save("model")
    np.testing.assert_array_equal(SparseEncoderClassifier.load("model").predict(X), model.predict(X))


@pytest.mark.parametrize(("n_rows", "device"), [(1000, "cpu"), (10**6, "cuda")])
def test_auto_takes_a_card_only_for_a_fit_that_would_keep_it_busy(n_rows, device, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr(Grow, "fit", lambda self, data, sizes, seed, device, *others: device)
    data = Dataset(np.zeros((n_rows, 2, 2)), np.zeros(n_rows))
    assert fit_model(data, Grow(), OPEN_SIZES, Mode.at_most, 0, "auto").classifier == device
