"""What `hardmax fit` measures, and its options for rare classes, folds and small models."""

import json
import time
from io import StringIO
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from explanations import executed
from scipy.special import expit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from support import hardmax

from pipeline import SparseEncoderClassifier
from pipeline.analysis import TradeOff
from pipeline.cli import _fit, _progress
from pipeline.learners import Grow
from pipeline.model._pyfunc import _load_pyfunc


def patients(name, n_rows, seed=0, classes=("ill", "well")):
    """The first class is rare. `w` is for weights."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    others = np.take(classes[1:], (frame.b > 0) * (len(classes) - 2))
    frame["y"] = np.where(rng.random(n_rows) < expit(2.5 * frame.a - 2.5), classes[0], others)
    frame["w"] = rng.integers(0, 4, n_rows)
    frame.to_csv(name, index=False)
    return frame


def fit(*flags, data="train.csv"):
    done = hardmax("fit", data, "--out", "model", "--json", *flags, *["--ignore", "w"] * ("--weights" not in flags))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def predicted(*flags):
    return pd.read_csv(StringIO(hardmax("predict", "model", "test.csv", *flags).stdout))


@pytest.mark.parametrize("classes", [("ill", "well"), ("ill", "tired", "well")])
def test_the_scores_are_scikit_learns_and_everything_that_predicts_keeps_the_threshold(classes):
    patients("train.csv", 500, 0, classes)
    test = patients("test.csv", 400, 1, classes)
    scores = fit("--test", "test.csv", "--weights", "w", "--positive", "ill", "--threshold", 0.2)["test"]
    model, X, w = SparseEncoderClassifier.load("model"), test[["a", "b", "c"]], {"sample_weight": test.w}
    each, said = model.predict_proba(X), predicted().prediction
    assert ((said == "ill") == (each[:, 0] >= 0.2)).all()
    assert (said != model.classes_[each.argmax(axis=1)]).any()
    expected = {
        "brier": metrics.brier_score_loss(test.y, each, scale_by_half=True, **w),
        "log_loss": metrics.log_loss(test.y, each, **w),
        "auc": metrics.roc_auc_score(test.y, each if classes[2:] else each[:, 1], multi_class="ovr", **w),
        "balanced_accuracy": metrics.balanced_accuracy_score(test.y, said, **w),
        "recall": metrics.recall_score(test.y == "ill", said == "ill", **w),
        "precision": metrics.precision_score(test.y == "ill", said == "ill", **w),
    }
    assert {name: scores[name]["encoder"] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert scores["errors"]["encoder"]["estimate"] == pytest.approx(1 - metrics.accuracy_score(test.y, said, **w))
    assert (scores["n_test"], scores["auc"]["constant"], scores["recall"]["constant"]) == ((test.w > 0).sum(), 0.5, 0)
    rows, stated, observed = (sums := np.array(scores["calibration"]["encoder"]))[:, sums[0] > 0]
    curve = calibration_curve((test.y == "ill").repeat(test.w), each[:, 0].repeat(test.w), n_bins=10)
    np.testing.assert_allclose([observed / rows, stated / rows], curve, atol=1e-3)

    model.save("again")
    assert [hardmax("export", "again", "--out", out).returncode for out in ("m.py", "m.onnx")] == [0, 0]
    formula = executed(hardmax("explain", "model").stdout)
    for others in (
        model.predict(X),
        _load_pyfunc("model").predict(X).prediction,
        executed(Path("m.py").read_text())["predict"](X),
        onnxruntime.InferenceSession("m.onnx").run(None, {"numbers": X.to_numpy()})[0],
        map(formula["predict"], X.to_dict("records")),
    ):
        assert list(others) == said.tolist()
    stricter = model.set_params(threshold=0.7).predict(X)
    assert predicted("--threshold", 0.7).prediction.tolist() == stricter.tolist() != said.tolist()


def test_the_commands_weights_are_the_estimators():
    frame = patients("train.csv", 300)
    fit("--test-share", 0, "--weights", "w", "--class-weight", "ill=4")
    X, loaded = pd.read_csv("train.csv")[["a", "b", "c"]], SparseEncoderClassifier.load("model")
    model = SparseEncoderClassifier(class_weight={"ill": 4}, random_state=0).fit(X, frame.y, frame.w)
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-6)


def test_balanced_classes_raise_every_models_recall():
    patients("train.csv", 800)
    plain, balanced = (fit("--positive", "ill", *flags)["test"] for flags in ([], ["--class-weight", "balanced"]))
    assert all(balanced["recall"][name] > plain["recall"][name] for name in ("encoder", "logistic", "boosting"))
    assert balanced["errors"]["constant"] == plain["errors"]["constant"]


def test_folds_test_every_row_once_and_no_fit_or_choice_of_size_sees_its_test_rows(monkeypatch):
    frame, seen, fit_model = patients("train.csv", 150), [], _fit.fit_model

    def recording(training, *arguments):
        seen.append(frozenset(training.x[:, 0, 0].tolist()))
        return fit_model(training, *arguments)

    monkeypatch.setattr(_fit, "fit_model", recording)
    scores = fit("--folds", 3, "--smallest", "--max-nonzeros", 16)["test"]
    assert (scores["folds"], scores["n_training"], scores["n_test"]) == (3, 100, 150)
    assert np.sum(scores["confusion"], axis=1).tolist() == frame.y.value_counts().sort_index().tolist()
    tested = [place for place, rows in enumerate(seen) if len(rows) == 100]
    assert (len(tested), len(frozenset.intersection(*(seen[place] for place in tested)))) == (3, 0)
    assert all(rows < seen[place] for place in tested for rows in seen[place - 5 : place])


def test_the_smallest_model_is_saved_and_the_tables_and_the_plot_say_so():
    patients("train.csv", 400)
    report = fit("--smallest")
    trade = TradeOff.model_validate(report["trade_off"])
    assert [one.max_nonzeros for one in trade.limits] == [*(8 << step for step in range(len(trade.limits) - 1)), None]
    assert report["nnz"] <= trade.smallest.max_nonzeros < trade.limits[-1].nnz
    flags = ["--ignore", "w", "--label", "y", "--trade-off", "--max-nonzeros", 16, "--plot", "c.svg"]
    Path("train.csv").write_text(Path("train.csv").read_text().replace("well", "weL_n"))
    done = hardmax("fit", "train.csv", "--out", "model", *flags)
    assert "cross-validated on 320 training samples" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert all(text in Path("c.svg").read_text() for text in ("the class weL_n", "encoder", "gradient boosting"))


def test_the_trade_off_counts_a_miss_as_its_threshold_says():
    patients("train.csv", 400)
    limits = fit("--trade-off", "--max-nonzeros", 1, "--test-share", 0, "--positive", "ill", "--threshold", 0.05)
    n_ill = (pd.read_csv("train.csv").y == "ill").sum()
    false_alarms = 0.05 * (400 - n_ill)  # of the constant, which is above the threshold
    assert limits["trade_off"]["limits"][0]["error"] == pytest.approx(false_alarms / (false_alarms + 0.95 * n_ill))


def test_each_of_few_groups_gets_a_fold_and_a_label_without_weight_is_no_class():
    frame = patients("train.csv", 200).assign(ward=np.repeat(range(5), [20, 30, 35, 45, 70]))
    frame.assign(y=frame.y.where(frame.w > 0, "unknown")).to_csv("train.csv", index=False)
    flags = ["--weights", "w", "--label", "y", "--group", "ward", "--max-nonzeros", 8, "--positive", "ILL"]
    scores = fit("--folds", 5, *flags)["test"]
    assert (scores["folds"], scores["classes"], scores["positive"]) == (5, ["ill", "well"], "ill")
    assert "there are only 5 groups" in hardmax("fit", "train.csv", "--out", "m", "--folds", 6, *flags).stderr


def test_the_one_standard_error_rule():
    rows = [(8, 7, 0.2), (16, 15, 0.125), (32, 14, 0.128), (64, 50, 0.1), (None, 90, 0.12)]
    limits = [{"max_nonzeros": cap, "nnz": nnz, "error": error, "columns": 1, "brier": 0} for cap, nnz, error in rows]
    chosen = [TradeOff(limits=limits, standard_error=spread).smallest.max_nonzeros for spread in (0, 0.026, 0.03)]
    assert chosen == [64, 16, 32]


def test_a_slow_fit_says_which_class_it_has_reached(monkeypatch):
    patients("train.csv", 100, classes=("ill", "tired", "well"))
    lines, fit_two_classes = [], Grow._fit_two_classes

    def until_a_line_is_printed(*arguments):
        count = len(lines)
        while len(lines) < count + 2:
            time.sleep(0.01)
        return fit_two_classes(*arguments)

    monkeypatch.setattr(_progress, "_FIRST_WAIT", 0.01)
    monkeypatch.setattr(_progress, "say", lambda line, style: lines.append(line))
    monkeypatch.setattr(Grow, "_fit_two_classes", until_a_line_is_printed)
    fit("--test-share", 0)
    said = {line.split(" s: ")[1] for line in lines}
    assert said >= {f"fitting on all 100 samples, class {number} of 3" for number in (1, 2, 3)}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--threshold", 0.3], "--threshold: there are 3 classes; name the one that it is for in --positive"),
        (["--positive", "il"], "--positive: there is no class 'il'; did you mean ill?"),
        (["--positive", "ill", "--threshold", "nan"], "--threshold: got nan; give a probability from 0 to 1"),
        (["--class-weight", "ill:2"], "--class-weight: got 'ill:2'; give `balanced` alone, or"),
        (["--folds", 3, "--test-share", 0.1], "--folds: --test-share already says which rows to test on"),
        (["--weights", "a"], "column 'a'; a weight is a number from 0 up"),
        (["--weights", "y"], "--weights: train.csv has its labels in column 'y'"),
        (["--plot", "c.png", "--test-share", 0], "--plot: it is drawn from test rows"),
        (["--plot", "c.gif"], "--plot takes the figure's file"),
    ],
)
def test_refusals_come_before_any_fit(flags, message):
    patients("train.csv", 100, classes=("ill", "tired", "well"))
    done = hardmax("fit", "train.csv", "--label", "y", "--out", "model", *flags)
    assert (done.returncode, message in done.stderr, Path("model").exists()) == (2, True, False), done.stderr
