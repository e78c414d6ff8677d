"""Values that come in another form than they had in training."""

import csv
import pickle
import resource
import signal
import warnings
from io import StringIO
from pathlib import Path
from unicodedata import normalize

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from explanations import executed
from support import hardmax, shops

from pipeline import SparseEncoderClassifier
from pipeline.core import InputError, write_atomically
from pipeline.files import FLAGS, Reading, read_pair, read_samples
from pipeline.model._pyfunc import _load_pyfunc
from pipeline.study import load_config


def predicted():
    done = hardmax("predict", "model", "new.csv")
    assert done.returncode == 0, done.stderr
    return pd.read_csv(StringIO(done.stdout)), done.stderr


def fitted_on(off, on, *flags):
    rng = np.random.default_rng(0)
    is_on = rng.random(120) < 0.5
    frame = pd.DataFrame({"flag": np.where(is_on, on, off), "b": rng.random(120), "y": np.where(is_on, "up", "down")})
    frame.to_csv("train.csv", index=False)
    assert hardmax("fit", "train.csv", "--out", "model", "--test-share", 0, *flags).returncode == 0


@pytest.mark.parametrize(
    ("trained", "flags", "given"),
    [
        ((False, True), [], (0, 1)),
        (("no", "yes"), [], (False, True)),
        (("f", "t"), [], (0.0, 1.0)),
        ((0, 1), ["--categorical", "flag"], ("FALSE", "TRUE")),
        (("01", "02"), ["--categorical", "flag"], (1, 2)),
        ((0.5, 1.5), ["--categorical", "flag"], ("0,5", "1,5")),
        (("0,5", "1,5"), ["--categorical", "flag"], (0.5, 1.5)),
    ],
)
def test_categories_in_another_spelling(trained, flags, given):
    fitted_on(*trained, *flags)
    (new := pd.DataFrame({"flag": given, "b": 0.5})).to_csv("new.csv", index=False)
    assert [hardmax("export", "model", "--out", out).returncode for out in ("m.py", "m.onnx")] == [0, 0]
    inputs = {"numbers": new[["b"]].to_numpy(), "categories": np.array([[str(one)] for one in given])}
    table, warned = predicted()
    for said in (
        table.prediction,
        SparseEncoderClassifier.load("model").predict(new),
        _load_pyfunc("model").predict(new).prediction,
        executed(Path("m.py").read_text())["predict"](new),
        map(executed(hardmax("explain", "model").stdout)["predict"], new.to_dict("records")),
        onnxruntime.InferenceSession("m.onnx").run(None, inputs)[0],
    ):
        assert (list(said), warned) == (["down", "up"], "")


def test_split_accents_and_other_spaces_match_in_names_and_categories():
    frame = pd.DataFrame({"Größe": ["Köln", "New York", "Rom"] * 30, "y": ["a", "b", "c"] * 30})
    frame.to_csv("train.csv", index=False)
    assert hardmax("fit", "train.csv", "--out", "model", "--test-share", 0).returncode == 0
    Path("new.csv").write_text(normalize("NFD", "Größe\nKöln\nNew\N{NO-BREAK SPACE}York\nNew  York\n"), "utf-8")
    table, warned = predicted()
    assert (table.prediction.tolist(), warned) == (["a", "b", "b"], "")


def test_a_workbook_whose_first_sheet_is_a_note_is_told_so():
    pd.DataFrame({"Read me": ["The data follow."]}).to_excel("t.xlsx", index=False)
    assert "no table on its first visible sheet" in hardmax("fit", "t.xlsx", "--out", "model").stderr


def test_unknown_categories_are_warned_of_and_f_beside_m_is_not_false():
    fitted_on("F", "M")
    pd.DataFrame({"flag": ["M", "0", "0", "F"], "b": 0.5}).to_csv("new.csv", index=False)
    assert "does not know in 50% of column 'flag', such as '0' in line 3" in predicted()[1]


@pytest.mark.parametrize("levels", [("None", "Mild", "Severe"), ("NA", "EU", "AS")])
def test_a_category_that_pandas_read_as_missing_is_warned_of(levels):
    pd.DataFrame({"x": levels * 30, "y": ["a", "b", "b"] * 30}).to_csv("train.csv", index=False)
    hardmax("fit", "train.csv", "--out", "model", "--test-share", 0)
    for predict in (
        SparseEncoderClassifier.load("model").predict,
        lambda X: _load_pyfunc("model").predict(X).prediction,
    ):
        with pytest.warns(UserWarning, match=f"never the category '{levels[0]}'.*keep_default_na=False"):
            predict(pd.read_csv("train.csv"))
        with warnings.catch_warnings(action="error"):
            assert list(predict(pd.read_csv("train.csv", keep_default_na=False, nrows=3))) == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("values", "is_warned_of"),
    [
        (("3.1", "3.10", "3.9"), True),
        (("038", "38", "40"), True),
        (("AA", "Aa", "aa"), True),
        (("2", "2.0", "3"), False),
        (("Red", "red", "blue"), False),
    ],
)
def test_codes_that_become_one_category_are_warned_of(values, is_warned_of):
    pd.DataFrame({"x": values * 30, "y": ["a", "b", "b"] * 30}).to_csv("train.csv", index=False)
    said = hardmax("fit", "train.csv", "--out", "model", "--test-share", 0, "--categorical", "x").stderr
    assert (f"has {values[0]!r} and {values[1]!r} in column 'x', which are read as one" in said) == is_warned_of


@pytest.mark.parametrize(
    ("rows", "is_warned_of"),
    [
        ("101,0,0.2\n102,1,0.7\n", True),
        ("101,0,0.2\n", True),
        ("0,0.2,down\n1,0.7,other\n", False),
        ("0,0.2,?\n1,0.7,?\n", False),
        ("0,0.2,-1\n1,0.7,-1\n", False),
    ],
)
def test_an_id_that_shifts_the_columns_of_a_file_without_a_header_is_warned_of(rows, is_warned_of):
    fitted_on(0, 1)
    Path("new.csv").write_text(rows)
    assert ("where the training data had the label" in predicted()[1]) == is_warned_of


@pytest.mark.parametrize(
    ("trained", "given", "warning"),
    [
        ((1.5, 2.5), (1500, 2500), "column 'flag' is far outside its training range of 1.5 to 2.5"),
        ((1.5, 2.5), (-20, np.nan), "column 'flag' is far outside"),
        ((np.nan, 1), (0, 0), "column 'flag' is far outside"),
        ((1.5, 2.5), (np.nan, np.nan), "column 'flag' is empty, and never was in training"),
        ((1.5, 2.5), (0, 9), ""),
        ((1.5, 2.5), (2, np.nan), ""),
        ((np.nan, 1), (np.nan, np.nan), ""),
    ],
)
def test_numbers_unlike_those_of_training_are_warned_of(trained, given, warning):
    fitted_on(*trained)
    (new := pd.DataFrame({"flag": given, "b": 0.5})).to_csv("new.csv", index=False)
    said = [predicted()[1]]
    for model in (SparseEncoderClassifier.load("model"), _load_pyfunc("model")):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.predict(new)
        said.append("".join(str(one.message) for one in caught))
    assert all(warning in text if warning else not text for text in said), said


@pytest.mark.parametrize(("trained", "tested"), [((False, True), (0, 1)), ((0, 1), ("no", "yes"))])
def test_a_test_file_may_spell_true_and_false_labels_otherwise(trained, tested):
    pd.DataFrame({"x": [0.5, 1.5] * 20, "y": trained * 20}).to_csv("train.csv", index=False)
    pd.DataFrame({"x": [1.5, 0.5], "y": tested[::-1]}).to_csv("test.csv", index=False)
    samples, _ = read_pair(Path("train.csv"), Path("test.csv"), Reading(), FLAGS)
    assert (samples.classes, samples.labels[-2:].tolist()) == (tuple(map(str, trained)), [1, 0])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.csv", '"x","y"\n"1",0.5,"a"\n"2",1.5,"b"\n', "write.table needs row.names = FALSE"),
        ("t.json", '{"x":{"0":0.5,"1":1.5},"y":{"0":"a","1":"b"}}', 'orient="records" and lines=True'),
        ("t.csv", "x,y\n0.5,a\n\\N,b\n1.5,a\n", "leave the cell empty"),
        ("t.csv", "x,y\n" + "".join(f"{day:02}JAN2024:10:00:00,{day % 2}\n" for day in range(1, 31)), "a date or time"),
    ],
)
def test_what_other_programs_write_is_refused_with_its_fix(name, text, message):
    Path(name).write_text(text)
    assert message in hardmax("fit", name, "--out", "model").stderr


def test_a_folder_is_called_one():
    Path("parts.parquet").mkdir()
    assert "parts.parquet is a folder" in hardmax("fit", "parts.parquet", "--out", "model").stderr


def test_arff_needs_no_space_before_its_levels():
    Path("t.arff").write_text("@relation r\n@attribute x{1,2}\n@attribute y{a,b}\n@data\n1,a\n2,b\n")
    samples = read_samples(Path("t.arff"), Reading(), FLAGS)
    assert (samples.layout.levels, samples.classes) == ({0: ("1", "2")}, ("a", "b"))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pl.LazyFrame({"x": [1, 2]}), [0, 1], "give the result of its collect"),
        (pl.DataFrame({"x": pl.Series([1, 2], dtype=pl.Int128)}), [0, 1], "such as Int128; cast that column"),
        (np.array([[1, "red"], [2, "blue"]], object), [0, 1], "give a DataFrame for categories"),
        (np.eye(2), pd.cut(pd.Series([1, 9]), 2), "y has intervals"),
    ],
)
def test_what_the_estimator_cannot_take_is_refused_with_its_fix(X, y, message):
    with pytest.raises(InputError, match=message):
        SparseEncoderClassifier().fit(X, y)


def test_the_mlflow_model_asks_for_names_if_it_is_left_no_columns():
    fitted_on(0, 1)
    with pytest.raises(InputError, match="give a DataFrame that has their names"):
        _load_pyfunc("model").predict(pd.DataFrame(index=[0, 1]))


def test_the_formula_takes_the_rows_of_a_dict_reader():
    X, _ = shops(300)
    X.assign(y=X.depth.isna() | (X.depth > 0.01)).to_csv("new.csv", index=False)
    hardmax("fit", "new.csv", "--out", "model", "--test-share", 0)
    formula = executed(hardmax("explain", "model").stdout)
    said = [formula["predict"](row) for row in csv.DictReader(Path("new.csv").read_text().splitlines())]
    assert said == predicted()[0].prediction.astype(str).tolist()


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize(("dtype", "kind"), [("boolean", "b"), ("Int64", "i"), (object, "b")])
def test_labels_of_pandas_own_types_keep_their_kind(dtype, kind):
    X = np.linspace(-1, 1, 60)[:, None]
    y = pd.Series(X[:, 0] > 0).astype(dtype)
    for labels in (y, y.array, y.to_frame()):
        assert SparseEncoderClassifier().fit(X, labels).predict(X).dtype.kind == kind


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_missing_label_is_named(series):
    with pytest.raises(InputError, match="y has no label in row 2"):
        SparseEncoderClassifier().fit(np.eye(4), series(["a", "b", None, "a"]))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_pickle_is_called_one(protocol):
    Path("model").write_bytes(pickle.dumps(SparseEncoderClassifier(), protocol))
    assert "model is a pickle, which can run code, and not a model file; load it" in hardmax("explain", "model").stderr


@pytest.mark.parametrize("name", ["model.joblib", "model.pkl.gz"])
def test_a_compressed_pickle_is_called_one(name):
    joblib.dump(SparseEncoderClassifier(), name, compress=3)
    assert f"{name} is a pickle, which can run code" in hardmax("explain", name).stderr


def test_a_model_file_that_is_cut_short_is_no_pickle_whatever_its_name():
    SparseEncoderClassifier().fit(np.eye(4), [0, 1, 0, 1]).save(path := Path("model.pkl"))
    path.write_bytes(path.read_bytes()[:-8])
    assert "model.pkl is damaged" in hardmax("explain", path).stderr


def test_a_file_that_finds_no_room_is_named():
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large: 'big\.bin'"):
            write_atomically(Path("big.bin"), bytes(2**24 + 1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_that_multiply_are_refused(form):
    levels = (f"&a{k} " + form.format(", ".join([f"*a{k - 1}"] * 10)) for k in range(1, 12))
    Path("study.yaml").write_text(f"sizes: [&a0 {{a: 1}}, {', '.join(levels)}]")
    with pytest.raises(InputError, match="with its aliases written out it has over 100,000 values"):
        load_config("study.yaml")
