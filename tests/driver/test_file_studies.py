"""Studies of users' own data, without Ray: any number of classes, groups, test files and the report."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import STEPPED, play, report_on, tiny, write_config, write_table
from threadpoolctl import threadpool_limits

from pipeline.analysis import summarize, winning_model
from pipeline.baselines import STANDARD, fit_on_cells
from pipeline.cli._terminal import within
from pipeline.core import Dataset, InputError, Sizes, derive_seed
from pipeline.files import Samples
from pipeline.learners import likeliest, probabilities
from pipeline.model import Model
from pipeline.study import StudyFolder, load_config, prepare
from pipeline.trial import TrialSpec, confusion, risks
from pipeline.wording import phrases

SIZES = Sizes(6, 2, 4, 60, 6)
CLASSES = ["-1", "<b>$x_1$ & L_n", "=cmd|[red]"]
AS_STORED = {
    "learner": {"kind": "grow", "layout": "proof"},
    "mode": "use_up",
    "search": {"trials": 2, "folds": 0},
    "final_fit": False,
}
"""What a study of an earlier release goes on with. test_table_studies.py has the new ones."""
FIRST_DRAW = derive_seed(0, "fresh", 0)


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """As in a worker. Boosting's threads would spin while another test has the cores."""
    with threadpool_limits(1):
        yield


def write_clinic(path, rows=300, seed=0):
    """Three classes, sorted, that follow a number with gaps and a category."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"dose": rng.normal(50, 10, rows), "ward": rng.choice(["east", "north", "west"], rows)})
    table["outcome"] = np.where(table.ward == "west", CLASSES[2], np.where(table.dose > 48, CLASSES[1], CLASSES[0]))
    table.loc[::15, "dose"] = np.nan
    table.insert(0, "patient", np.arange(rows) // 3 + 1000 * seed)
    table.sort_values("outcome").to_csv(path, index=False)
    return path


def clinic(path="t.csv", **changes):
    task = {"kind": "file", "path": write_clinic(path), "ignore": ["patient"]} | changes.pop("task", {})
    return tiny(**{"task": task, "sizes": [200]} | changes)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A whole study's folder, whose data file is gone."""
    folder = StudyFolder(tmp_path_factory.mktemp("finished") / "study")
    study, runner = clinic(folder.path.with_name("t.csv"), baselines=None, **AS_STORED)

    def train(spec):
        result, model, _ = runner.run(spec)
        if model:
            folder.model(result.key).write_bytes(model)
        return result

    with folder.claimed(study):
        folder.write_results(play(study, [], train))
    study.config.task.path.unlink()
    return folder, runner.source


def test_a_table_gives_the_checksum_and_the_trials_of_release_0_3():
    study, runner = tiny(task={"kind": "file", "path": write_table("t.csv")}, sizes=["all"], **AS_STORED)
    assert {key: value for key, value in study.identity().items() if value is not None} == {
        **{"task.kind": "file", "task.label": "sold", "data_checksum": "9f212c24852df3f8"},
        **{"learner.kind": "grow", "search.repeats": 1, "seed": 0, "mode": "use_up", "search.folds": 0},
        **{"search.validation_rows": 20_000, "learner.layout": "proof", "learner.pooling": False},
    }
    refit = runner.run(TrialSpec("refit", 200, SIZES, seed=0)).result
    figures = refit.nnz, refit.misclassification_risk, refit.brier, refit.validation_brier, refit.brier_blocks[3]
    assert figures == pytest.approx((54, 0.1, 0.0882208, 0.0330384, 0.322087), rel=1e-4)


def test_only_a_new_folder_gets_the_new_baselines_unasked():
    config, folder = load_config(str(write_table("t.csv"))), StudyFolder(Path("out"))
    with folder.claimed(prepare(config)[0]):
        assert prepare(folder.continuing(config))[0].config.baselines == ("constant", "logistic", "boosting")
    folder.manifest.write_text(json.dumps(json.loads(folder.manifest.read_text()) | {"started_with": "0.3.0"}))
    assert prepare(folder.continuing(config))[0].config.baselines == ("constant",)
    assert folder.continuing(load_config("t.csv", ["baselines=boosting"])).baselines == ("boosting",)


def test_a_test_file_is_the_test_set_and_may_move_but_not_change(tmp_path):
    def with_test(name, seed):
        (tmp_path / "conf").mkdir(exist_ok=True)
        write_table("conf/t.csv", 320), write_table(f"conf/{name}", 90, seed)
        return load_config(str(write_config(Path("conf"), task={"kind": "file", "path": "t.csv", "test": name})))

    study, runner = prepare(config := with_test("a.csv", 1))
    assert sorted(runner.source.test().x[:, 0, 0]) == pytest.approx(sorted(pd.read_csv("conf/a.csv").width))
    assert 0 < runner.source.test().y[:6].mean() < 1
    assert (study.facts.max_samples, len(runner.source.validation(0))) == (280, 40)
    assert (
        study.identity() == prepare(with_test("b.csv", 1))[0].identity() != prepare(with_test("b.csv", 2))[0].identity()
    )
    shutil.move("conf", "sent")
    copies = {key: Path("sent", path.name) for key, path in config.files.items()}
    assert prepare(config, copies)[0] == study


def test_a_group_in_both_files_is_refused():
    grouped = {"group": "patient", "ignore": None}
    assert clinic(task=grouped | {"test": write_clinic("new.csv", 60, seed=1)})[0].facts.independent_test_rows == 20
    with pytest.raises(InputError, match=r"task\.group: new\.csv shares a group with the training file in 60 of"):
        clinic(task=grouped | {"test": write_clinic("new.csv", 60)})


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.jsonl", "t.npz", "t.TS"])
def test_every_format_needs_no_config(name):
    config = load_config(name)
    assert (config.name, config.task.path.name) == ("t", name)


def test_the_losses_of_several_classes_by_hand():
    f, data = np.array([[1.5, -1, 1], [0.2, 0.6, 0.2]]), Dataset(np.zeros((2, 1, 1)), np.array([0.0, 1]))
    expected = {"misclassification_risk": 0.5, "brier": (0.25 + 0.12) / 2, "log_loss": -np.log(0.5 * 0.6) / 2}
    assert risks(f, data) == pytest.approx(expected)
    assert confusion(likeliest(probabilities(f)), replace(data, n_classes=3)).tolist() == [
        [0, 0, 1],
        [0, 1, 0],
        [0, 0, 0],
    ]
    second = np.array([0.3, 0.5])
    assert risks(np.column_stack([1 - second, second]), data) == pytest.approx(risks(second, data))


def test_the_winning_model_is_chosen_on_validation_and_gives_its_trials_figures(finished):
    folder, source = finished
    refits = [result for result in folder.read_results() if result.phase == "refit"]
    trial, model = min(refits, key=lambda refit: refit.validation_brier), Model.load(winning_model(folder))
    assert winning_model(folder).stem == trial.key
    assert (model.classes, model.nnz) == (tuple(CLASSES), trial.nnz_total)
    assert max(encoder.nnz for encoder in model.encoders) == trial.nnz <= trial.L_n
    training = source.training(200, derive_seed(0, "fresh", trial.seed))
    assert model.preprocessor.fill.item() == np.nanmedian(training.x[:, 0, 0])
    test = source.test()
    predicted = likeliest(model.probabilities(Samples(source.layout, test.x)))
    assert pd.crosstab(test.y, predicted).to_numpy().ravel().tolist() == list(trial.confusion)
    assert np.mean(predicted != test.y) == trial.misclassification_risk < 0.15
    each = model.probabilities(Samples(source.layout, test.x))
    assert trial.auc == pytest.approx(roc_auc_score(test.y, each, multi_class="ovr"))
    assert trial.balanced_accuracy == pytest.approx(balanced_accuracy_score(test.y, predicted))
    assert np.reshape(trial.calibration, (3, 10)).sum(axis=1) == pytest.approx([180, 60, 60], abs=1e-3)


def test_the_baselines_are_scikit_learns_on_the_same_rows(finished):
    folder, source = finished
    results = {result.baseline: result for result in folder.read_results() if result.seed == 0}
    training, test = source.training(200, FIRST_DRAW), source.test()
    (category,) = source.layout.levels
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), [category]), remainder=numbers)
    for name, estimator in {
        "logistic": make_pipeline(columns, LogisticRegression()),
        "boosting": HistGradientBoostingClassifier(categorical_features=[category]),
    }.items():
        errors = estimator.fit(training.x[:, 0], training.y).predict_proba(test.x[:, 0]) - np.eye(3)[test.y.astype(int)]
        assert results[name].brier == pytest.approx((errors**2).sum(axis=1).mean() / 2)
    assert results["constant"].misclassification_risk == np.mean(test.y != stats.mode(training.y).mode)


@pytest.mark.parametrize("name", STANDARD)
@pytest.mark.parametrize("present", [[2.0], [0.0, 2.0]])
def test_a_class_that_the_training_rows_lack_is_never_predicted(name, present):
    y = np.resize(present, 10)
    model = fit_on_cells(name, Dataset(y.reshape(-1, 1, 1), y, n_classes=3), 0)
    each = probabilities(model.classifier.decision_function(np.full((1, 1, 1), 2.0)))
    assert (likeliest(each).item(), each[0, 1]) == (2, pytest.approx(0, abs=1e-6))


def test_neighbours_take_several_classes():
    assert clinic()[1].run(TrialSpec.of_baseline("neighbours", 200, 0)).result.misclassification_risk < 0.15


def test_the_curve_of_several_classes_is_the_whole_models_and_stops_them_all():
    study, runner = clinic(**STEPPED | {"search": {"folds": 1}})
    spec = TrialSpec("search", 200, Sizes(2, 1, 1, 30, 4))
    whole = runner.run(spec).result
    assert (whole.curve[-1].step, whole.curve[-1].score) == (54, pytest.approx(whole.brier))
    stopped = runner.run(replace(spec, cutoffs=((whole.curve[2].step, 0.0),))).result
    assert (stopped.status, stopped.curve) == ("stopped", whole.curve[:3])
    of_two = replace(study, facts=replace(study.facts, names={}))
    assert study.cost(200, spec.sizes).seconds == 3 * of_two.cost(200, spec.sizes).seconds


def test_intervals_count_the_test_rows_once_and_a_group_once(finished):
    study, results = finished[0].read_study(), finished[0].read_results()
    for worth, n in ((None, 60), (10, 10)):
        summary = summarize(replace(study, facts=replace(study.facts, independent_test_rows=worth)), results)
        errors = summary.sizes[0].test_errors
        assert list(errors) == ["best", "theorem", *STANDARD]
        assert errors["best"].estimate == summary.sizes[0].best.misclassification_risk
        wrong = errors["constant"].estimate * n
        assert errors["constant"].high == pytest.approx(stats.beta.ppf(0.975, wrong + 1, n - wrong))


def test_the_report_has_the_errors_and_the_classes_as_text(finished, capsys):
    report_on([finished[0].path], Path("out"), as_json=False)
    terminal, page = capsys.readouterr().out, Path("out/report.html").read_text()
    summary = json.loads(Path("out/summary.json").read_text())
    model, errors = summary["winning_model"], summary["sizes"][0]["test_errors"]
    assert (model["classes"], np.sum(model["confusion"])) == (CLASSES, 60)
    assert max(map(len, terminal.splitlines())) <= 80
    words = " ".join(terminal.split())
    for name, error in errors.items():
        assert f"{phrases.CLASSIFIERS[name]} {error['estimate']:.2%} {error['low']:.2%} to {error['high']:.2%}" in words
        assert f"{error['low']:.2%} to {error['high']:.2%}" in page
    for name, one in {"best": summary["sizes"][0]["best"], **summary["sizes"][0]["baselines"]}.items():
        assert f"{phrases.CLASSIFIERS[name]} {one['auc']:.4f}" in words
        assert f"{one['balanced_accuracy']:.2%}" in page
    assert "perfect calibration" in page
    for name, row in zip(CLASSES, model["confusion"], strict=True):
        assert " ".join([name, *map(str, row)]) in words
    assert all("Theorem 1 is about two classes" in text for text in (words, page))
    assert (">&lt;b&gt;$x_1$ &amp; L_n</th>" in page, "<b>$" in page) == (True, False)
    assert r"\textless{}b\textgreater{}\$x\_1\$ \& L\_n" in Path("out/tables/confusion.tex").read_text()
    cells = list(csv.DictReader(Path("out/tables/confusion.csv").read_text().splitlines()))
    assert [cell["predicted"] for cell in cells[:3]] == [*CLASSES[:2], f"'{CLASSES[2]}"]
    assert [int(cell["count"]) for cell in cells] == np.ravel(model["confusion"]).tolist()


def test_a_wide_matrix_is_lettered_or_gives_its_commonest_mistakes():
    table = [["true", "x" * 30, "y", "z"], ["x" * 30, "5", "0", "9"], ["y", "1,200", "7", "0"], ["z", "0", "0", "3"]]
    short = "x" * 17 + "..."
    assert within(40, table)[:2] == [["true", "a", "b", "c"], [f"a: {short}", "5", "0", "9"]]
    assert within(30, table)[1:] == [["y", short, "1,200"], [short, "z", "9"]]


def test_digits_are_sequences_of_pixel_rows():
    facts = prepare(load_config("digits"))[0].facts
    assert (facts.seq_len, facts.d_token, facts.classes, facts.n_test) == (8, 8, tuple(range(10)), 359)
