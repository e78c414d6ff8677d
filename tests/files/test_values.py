"""Numbers, dates and levels in their many spellings, by every way that a table can come."""

import gzip
import json
import warnings
from datetime import date, datetime, time, timedelta
from io import StringIO
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from explanations import executed
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from support import hardmax, tiny

from pipeline import SparseEncoderClassifier
from pipeline.core import InputError
from pipeline.files import FLAGS, Layout, Reading, _source, from_frame, read_pair, read_samples, stream_samples
from pipeline.model._pyfunc import _load_pyfunc
from pipeline.study import load_config


def write(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def read(content, name="t.csv", **options):
    """Prediction must see the same cells."""
    samples = read_samples(write(content, name) if content else Path(name), Reading(**options), FLAGS)
    assert_array_equal(streamed(Path(name), samples.layout, **options), samples.cells[:, 0])
    return samples


def streamed(path, layout, **options):
    return np.concatenate([chunk.cells[:, 0] for chunk in stream_samples(path, layout, Reading(**options), FLAGS)])


def table(cells, separator=","):
    """One column of these cells, and a label."""
    return f"a{separator}y\n" + "".join(f'"{cell}"{separator}{row % 2}\n' for row, cell in enumerate(cells))


def predicted(*arguments):
    done = hardmax("predict", "model", *arguments)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(StringIO(done.stdout))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (table(["1.234,5", "7,5"], ";"), {}, [1234.5, 7.5]),
        (table(["1.800", "-1.234.567"], ";"), {}, [1800, -1234567]),
        (table(["1,800", "1,234.5"]), {}, [1800, 1234.5]),
        (table(["1,800", "12,34,567"]), {}, [1800, 1234567]),
        (table(["1 800,5", "1\N{NARROW NO-BREAK SPACE}800", "\N{MINUS SIGN}2"], ";"), {}, [1800.5, 1800, -2]),
        (table(["1'800.5", "?"], ";"), {}, [1800.5, nan]),
        (table(["1,800", "445"], ";"), {}, [1.8, 445]),
        (table(["1.800", "0.445"], ";"), {}, [1.8, 0.445]),
        (table(["1.800", "2.445"]), {}, [1.8, 2.445]),
        (table(["1.801", "445"]), {}, [1.801, 445]),
        (table(["1.800", "445"], ";"), {"decimal": "comma"}, [1800, 445]),
        (table(["1.800", "445"], ";"), {"decimal": "point"}, [1.8, 445]),
        (table(["1,800", "445"], ";"), {"decimal": "point"}, [1800, 445]),
        (table(["1.800", "445"]), {"decimal": "comma"}, [1800, 445]),
        ("a;b;y\n1.250;0,5;0\n980;1,5;1\n", {}, [1250, 980]),
        ('a,b,y\n"1,250",0.5,0\n980,1.5,1\n', {}, [1250, 980]),
        ('a,b,y\n1.251,"1,2",0\n2.125,"1,3",1\n', {"categorical": ["b"]}, [1.251, 2.125]),
    ],
)
def test_decimal_marks_and_marks_between_thousands(content, options, expected):
    assert_array_equal(read(content, **options).cells[:, 0, 0], expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(["445", "1.679"], ";"), "'1.679' in line 3, column 'a'.* set --decimal to point or comma"),
        (table(["445", "1.800"], "\t"), "'1.800' in line 3.* --decimal"),
        (table(["1,250", "7"]), "'1,250' in line 2.* --decimal"),
        (table(["1,250", "1.250"], ";"), "--decimal"),
        ("a;version;y\n1.800;2.1;0\n445;2.2;1\n", "--decimal"),
        (table(["0.5", "0,5"], ";"), "'0,5' in line 3, column 'a'; the decimal mark is '.' here"),
        (table(["1.5", "1,23,4"]), "'1,23,4' in line 3, column 'a'; a number belongs there"),
    ],
)
def test_a_mark_that_could_be_either_is_left_to_the_user(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_new_files_are_read_as_the_training_file_was_written(monkeypatch):
    grouped, pointed, plain = (
        read(table(*given)).layout for given in [(["1.234,5", "7"], ";"), (["0.5", "7"], ";"), (["0.5", "7"],)]
    )
    assert streamed(write("a;b\n1.800;1\n1800;1\n"), grouped).tolist() == [[1800], [1800]]
    with pytest.raises(InputError, match="--decimal"):
        streamed(write("a;b\n1.800;0.5\n", "new.csv"), read("a;b;y\n1.234,5;1;0\n7;2;1\n").layout)
    assert streamed(write("a,b\n1.800,1\n0.5,1\n"), grouped).tolist() == [[1.8], [0.5]]
    with pytest.raises(InputError, match="convert the column to numbers"):
        from_frame(pd.DataFrame({"a": ["1.375"]}), grouped)
    of_frame = from_frame(pd.DataFrame({"a": ["1.234,5"]})).layout
    assert from_frame(pd.DataFrame({"a": ["1.800", 1800]}), of_frame).cells.ravel().tolist() == [1800] * 2
    assert from_frame(pd.DataFrame({"a": [1.125, "?"]}), grouped).cells[0, 0, 0] == 1.125
    assert streamed(write("a;b\n1.800;1\n"), pointed).tolist() == [[1.8]]
    with pytest.raises(InputError, match="--decimal"):
        streamed(write("a;b\n1.800;1\n"), plain)
    assert from_frame(pd.DataFrame({"a": ["1.250", "445"]}), plain).cells.ravel().tolist() == [1.25, 445]
    monkeypatch.setattr(_source, "CHUNK_CELLS", 3)
    assert streamed(write("a;b\n0,5;1\n" + "1.800;1\n" * 9), plain).ravel().tolist() == [0.5] + [1800] * 9
    assert streamed(write("a,b\n1.800.000,1\n" + "1.800,1\n" * 9), plain).ravel().tolist() == [1.8e6] + [1800] * 9


@pytest.mark.parametrize(
    ("trained", "options", "new", "expected"),
    [
        (table(["1.234,5", "7"], ";"), {}, table(["1.375"]), None),
        (table(["1.234,5", "7"], ";"), {}, table(["1,375"], ";"), [1.375]),
        (table(["1,234.5", "7"]), {}, table(["1,375"], ";"), None),
        (table(["1,234.5", "7"]), {}, table(["1,375"]), [1375]),
        (table(["0,5", "7"], ";"), {}, table(["1.375"]), [1.375]),
        (table(["1800.5", "7"], ";"), {}, table(["1,800", "1800"], ";"), None),
        (table(["1800,5", "7"], "\t"), {}, table(["1.800"], "\t"), None),
        (table(["1800,5", "7"], "\t"), {}, table(["1,375"], "\t"), [1.375]),
        (table(["1800,5", "7"], "\t"), {"decimal": "comma"}, table(["1.800"], "\t"), [1800]),
        (table(["0.5", "7"]), {}, table(["1.250", "445"]), [1.25, 445]),
        (table(["0.5", "7"]), {}, table(["1,375"], ";"), [1.375]),
        (table(["5", "7"]), {}, table(["1.250", "445"]), None),
    ],
)
def test_an_unclear_mark_follows_a_training_file_of_its_kind(trained, options, new, expected):
    layout = read(trained, **options).layout
    if expected:
        assert streamed(write(new), layout).ravel().tolist() == expected
    else:
        with pytest.raises(InputError, match="set --decimal to point or comma"):
            streamed(write(new), layout)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_model_that_noted_no_marks_takes_a_point_as_decimal(separator):
    layout = Layout(1, 1, ("a",), label="y", all_columns=("a", "y"))
    with pytest.warns(UserWarning, match="'1.250' in line 2, whose point is taken as decimal.* --decimal"):
        assert streamed(write(table(["1.250", "445"], separator)), layout).ravel().tolist() == [1.25, 445]


def test_ip_addresses_are_no_numbers():
    with pytest.raises(InputError, match=r"like an IP address.* --ignore"):
        read(table(["192.168.100.200", "10.100.100.101"]))
    assert read(table(["1.200.100.100", "1.000.000.000"])).cells.ravel().tolist() == [1_200_100_100, 1e9]


def test_a_model_and_a_study_keep_the_mark_between_thousands():
    sales = np.random.default_rng(0).integers(300, 2000, 200)
    write("sales;y\n" + "".join(f"{one:,};{'high' if one > 1000 else 'low'}\n".replace(",", ".") for one in sales))
    assert "--decimal" in hardmax("fit", "t.csv", "--out", "model").stderr
    assert hardmax("fit", "t.csv", "--out", "model", "--decimal", "comma", "--test-share", 0).returncode == 0
    assert hardmax("export", "model", "--out", "m.py").returncode == 0
    new, formula = pd.DataFrame({"sales": ["1.800,0", "1800", "400"]}), executed(hardmax("explain", "model").stdout)
    module, written = (
        executed(Path("m.py").read_text()),
        {"1.234,5": 1234.5, "0.500": 0.5, "1234.567": 1234.567, "7,5": 7.5, "1.5e3": 1500},
    )
    for text, number in written.items():
        assert float(formula["ungrouped"](text, ".")) == module["_cell"](text, 0) == number
    for predict in (formula["predict"], lambda row: module["predict"]([row])):
        with pytest.raises(ValueError, match=r"'1\.375' could be decimal or between thousands"):
            predict({"sales": "1.375"})
    assert predicted(write("sales;b\n1.800;0\n", "new.csv")).prediction.tolist() == ["high"]
    for said in (
        map(formula["predict"], new.to_dict("records")),
        module["predict"](new),
        predicted(write(new.assign(b=0).to_csv(index=False), "new.csv")).prediction,
        SparseEncoderClassifier.load("model").predict(new),
        _load_pyfunc("model").predict(new).prediction,
    ):
        assert list(said) == ["high", "high", "low"]
    with pytest.raises(InputError, match=r"set task\.decimal"):
        tiny(task={"kind": "file", "path": "t.csv"}, sizes=["all"])
    _, runner = tiny(task={"kind": "file", "path": "t.csv", "decimal": "comma"}, sizes=["all"])
    assert set(runner.source.test().x.ravel()) <= set(sales)


def test_categories_and_labels_with_decimal_commas():
    samples = read("dose;y\n0,5;0,5\n1;1,5\n", categorical=["dose"])
    assert (samples.layout.levels, samples.classes) == ({0: ("0.5", "1")}, ("0.5", "1.5"))
    assert streamed(write("dose;b\n0,5;2.5\n"), samples.layout).tolist() == [[0]]


DAY = 19_753  # 2024-01-31
DATES = {
    "2024-01-31": DAY,
    "2024-01-31 12:00": DAY + 0.5,
    "2024-01-31 6:00": DAY + 0.25,
    "2024-01-31T06:00:00.000Z": DAY + 0.25,
    "2024-01-31 06:00:00 UTC": DAY + 0.25,
    "2024-01-31T06:00:00+06:00": DAY,
    "2024-01-31T04:30:00-0130": DAY + 0.25,
    "2024-02": DAY + 1,
    "1968-02-29": -672,
    "18:00:00": 0.75,
    "6:00": 0.25,
    "NaT": nan,
    "": nan,
}


def test_iso_dates_and_times_are_days():
    assert_array_equal(read(table(DATES)).cells.ravel(), list(DATES.values()))
    assert_array_equal(from_frame(pd.DataFrame({"a": list(DATES)})).cells.ravel(), list(DATES.values()))
    assert read(table(["2024-02", "2024-03"])).cells.ravel().tolist() == [DAY + 1, DAY + 30]
    assert read("2024-01-31,a\n2024-02-01,b\n2024-02-02,a\n").cells.ravel().tolist() == [DAY, DAY + 1, DAY + 2]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_typed_dates_are_the_same_days(frame):
    zoned = pd.Timestamp("2024-01-31 07:00", tz="Europe/Berlin").to_pydatetime()
    given = [date(2024, 1, 31), datetime(2024, 1, 31, 12), zoned, time(18), timedelta(hours=36)]
    cells = from_frame(frame({str(number): [one, None] for number, one in enumerate(given)})).cells[:, 0]
    assert_array_equal(cells, [[DAY, DAY + 0.5, DAY + 0.25, 0.75, 1.5], [nan] * 5])


@pytest.mark.parametrize(
    "form",
    [
        *("%d.%m.%Y", "%m/%d/%y", "%Y/%m/%d", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %Y", "%b-%y", "%m/%Y", "%d%b%Y"),
        *("%m/%d/%Y %I:%M %p", "%I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%A, %B %d, %Y", "%a %b %d %H:%M:%S %Y"),
        *("%Y年%m月%d日", "%G-W%V", "%YQ1", "%Y%m%dT%H%M%S", "%d. März %Y"),
    ],
)
def test_dates_in_other_spellings_are_named(form):
    cells = [datetime(2000 + row, 1 + row % 3, 5, 9, row).strftime(form) for row in range(30)]
    with pytest.raises(InputError, match=r"in line 2, column 'a'; a date or time .* --categorical"):
        read(table(cells))
    with pytest.raises(InputError, match=r"in row 0, column 'a'; a date or time .* the type category"):
        from_frame(pd.DataFrame({"a": cells}))
    assert read(table(cells), categorical=["a"]).layout.levels


@pytest.mark.parametrize("cells", ["1.2.10 1.2.11", "5-10-15 1-2-30", "12:30 25:10", "9am 5pm", "2024Q1 2024Q2"])
def test_a_few_values_that_may_be_dates_are_categories(cells):
    cells = cells.split() * 20
    for samples in (lambda: read(table(cells)), lambda: from_frame(pd.DataFrame({"a": cells}))):
        with pytest.warns(UserWarning, match="column 'a', which is read as categories, as a date or time is read only"):
            assert set(samples().layout.levels[0]) == set(cells)


def test_many_dates_that_recur_are_refused_in_a_file_and_warned_of_in_a_frame():
    cells = [f"{day}.01.2024" for day in range(1, 31)] * 3
    with pytest.raises(InputError, match="a date or time is read only if"):
        read(table(cells))
    with pytest.warns(UserWarning, match="a date or time is read only if"):
        assert len(from_frame(pd.DataFrame({"a": cells})).layout.levels[0]) == 30


def test_dates_beside_moments_keep_their_times():
    given = [date(2024, 1, 31), datetime(2024, 1, 31, 12), None]
    assert_array_equal(from_frame(pd.DataFrame({"a": given})).cells.ravel(), [DAY, DAY + 0.5, nan])


@pytest.mark.parametrize(
    "cells", ["10-19 20-29", "2011-12 2012-13", "may june", "A-1 B-2", "market-1 decal-2", "1/2 3/4"]
)
def test_what_only_resembles_a_date_is_a_category(cells):
    assert set(read(table(cells.split())).layout.levels[0]) == set(cells.split())


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("2024-01-31", "45322"),
        ("2024-01-31", "2024-02-30"),
        ("7", "2024-01-31"),
        ("2024-01-31", "12:00"),
        ("12:00", "2024-01-31 12:00"),
    ],
)
def test_dates_and_numbers_do_not_stand_for_each_other(trained, given):
    with pytest.raises(InputError, match=f"'{given}' in line 2"):
        read_pair(write(table([trained] * 2)), write(table([given]), "test.csv"), Reading(), FLAGS)


def test_dates_predict_alike_by_every_way():
    days = pd.Series(pd.date_range("2024-01-01", periods=200))
    X, y = pd.DataFrame({"day": days.astype(str)}), np.where(days > "2024-04-15", "late", "early")
    X.assign(y=y).to_csv("t.csv", index=False)
    assert hardmax("fit", "t.csv", "--out", "model", "--test-share", 0).returncode == 0
    assert hardmax("export", "model", "--out", "m.py").returncode == 0
    module, fitted = executed(Path("m.py").read_text()), SparseEncoderClassifier(random_state=0).fit(X, y)
    said = predicted("t.csv", "--reasons", 1)
    assert ((said.prediction == y).mean() > 0.98, said.reason_1[0][:17]) == (True, "day is 2024-01-01")
    for new in (X, X.assign(day=days), pl.DataFrame({"day": list(days.dt.date)})):
        assert_allclose(fitted.predict_proba(new)[:, 1], said.probability_late, atol=1e-6)
        assert_allclose(np.array(module["predict_proba"](new))[:, 1], said.probability_late, atol=1e-6)
        served = _load_pyfunc("model").predict(pd.DataFrame({"day": list(new["day"])}))
        assert_allclose(served.probability_late, said.probability_late, atol=1e-6)
    known = {text: number for text, number in DATES.items() if not np.isnan(number)}
    assert_array_equal([module["days"](text, "date or time") for text in known], list(known.values()))
    formula = executed(hardmax("explain", "model").stdout)
    for new in (X, X.assign(day=days)):
        assert list(map(formula["predict"], new.to_dict("records"))) == said.prediction.tolist()
    assert module["predict"]([[19_730.0], [None]])[0] == formula["predict"]({"day": 19_730}) == "early"


@pytest.mark.parametrize(
    ("trained", "belongs", "others"),
    [
        (
            "2024-01-{:02}",
            "date",
            ["12:00", time(12), 20240131, "19730", "2023-02-29", "2024-01-05 10:75", "01-02-2024"],
        ),
        ("{}:00", "time", ["2024-01-31", datetime(1970, 1, 1, 12), "24:00", 12, True]),
        ("{}", "number", ["2024-01-31", "12:00", date(2024, 1, 31)]),
    ],
)
def test_the_formula_and_the_module_refuse_what_predict_does(trained, belongs, others):
    write("a,y\n" + "".join(f"{trained.format(k)},{k > 10}\n" for k in range(1, 21)) * 5)
    assert hardmax("fit", "t.csv", "--out", "model", "--test-share", 0).returncode == 0
    assert hardmax("export", "model", "--out", "m.py").returncode == 0
    module, formula = executed(Path("m.py").read_text()), executed(hardmax("explain", "model").stdout)
    assert module["predict"]([{"a": trained.format(18)}]) == [formula["predict"]({"a": trained.format(18)})] == ["True"]
    for row in ({"a": other} for other in others):
        with pytest.raises(InputError):
            _load_pyfunc("model").predict(pd.DataFrame([row]))
        with pytest.raises(ValueError, match=f"where a {belongs} belongs"):
            module["predict"]([row])
        with pytest.raises((ValueError, TypeError)):
            formula["predict"](row)


@pytest.mark.parametrize("last", ["4plus", "4+", ">3", "5more", "more", "4 or more", "unknown"])
def test_a_few_numbers_and_a_word_are_levels(last):
    cells = ["1", "2", "3", last] * 5
    for samples in (lambda: read(table(cells)), lambda: from_frame(pd.DataFrame({"a": cells}))):
        with pytest.warns(UserWarning, match="beside a few numbers in column 'a', which is therefore read as categ"):
            assert samples().layout.levels == {0: ("1", "2", "3", last)}


@pytest.mark.parametrize("cells", [[*"123" * 9, "x"], [*map(str, range(40)), "x", "x"], [*"123" * 9, "a", "a"]])
def test_a_stray_word_among_numbers_is_refused(cells):
    with pytest.raises(InputError, match="a number belongs there"):
        read(table(cells))


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("separator", ",;\t")
def test_a_wrapped_name_is_read_whole(place, separator):
    names = ["a", "b", "y"]
    names[place] = 'Weight, "net"\n(kg)'
    frame = pd.DataFrame([[1.5, 2, 0], [3, 4, 1]], columns=names)
    samples = read('"Title,\nwrapped"\n' + frame.to_csv(index=False, sep=separator))
    assert (samples.layout.all_columns, samples.cells[:, 0].tolist()) == (tuple(names), [[1.5, 2], [3, 4]])
    assert from_frame(frame.rename(columns=lambda name: name.replace("\n", " ")), samples.layout).cells[1, 0, 1] == 4


CELLS = [[1.125, 1, DAY], [nan, 0, DAY + 0.5], [3, 1, nan]]
ROWS = [[1.125, "très bon", "2024-01-31", "p"], [None, "a, b", "2024-01-31 12:00", "q"], [3, "très bon", None, "p"]]
ARFF = """% A note
@RELATION 'a table'
@attribute 'net weight' integer
@ATTRIBUTE\tkind\t{'très bon', "a, b"}
@attribute day date "yyyy-MM-dd HH:mm"

@attribute y {p,q}
@data
1.125,'très bon',2024-01-31,p
% Another
?, "a, b", '2024-01-31 12:00', q
{0 3, 2 ?}
"""


def workbook(rows, name="t.xlsx"):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(name)
    return name


def test_every_source_gives_the_same_cells():
    names = ["net weight", "kind", "day", "y"]
    frame = pd.DataFrame(ROWS, columns=names)
    typed = frame.assign(day=pd.to_datetime(frame.day, format="ISO8601"))
    typed.to_parquet("t.parquet")
    sheet = [
        ["Sales"],
        [],
        [None, *names],
        *([None, *row] for row in typed.astype(object).where(typed.notna(), None).values),
    ]
    spaced = frame.to_csv(index=False, sep=" ", na_rep="?").replace('" ', '"  \t ').replace("\n", " \n  ")
    polars = pl.DataFrame(ROWS, schema=names, orient="row").drop("y")
    for samples in (
        read(frame.to_csv(index=False)),
        read(frame.to_csv(index=False, sep="|"), separator="|"),
        read(spaced, separator="space"),
        read(ARFF, "t.arff"),
        read(gzip.compress(ARFF.encode()), "t.arff.gz"),
        read("".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in ROWS), "t.jsonl"),
        read(None, "t.parquet"),
        read(None, workbook(sheet)),
        from_frame(frame.drop(columns="y")),
        from_frame(typed.drop(columns="y")),
        from_frame(polars),
        from_frame(polars.with_columns(pl.col("kind").cast(pl.Categorical))),
    ):
        assert_array_equal(samples.cells[:, 0], CELLS)
        layout = samples.layout
        assert (layout.columns, layout.levels, layout.dates) == (tuple(names[:3]), {1: ("a, b", "très bon")}, (2,))


def test_nominal_numbers_in_arff_are_categories():
    samples = read("@relation r\n@attribute a {1,2}\n@attribute y numeric\n@data\n2,0\n1,1\n", "t.arff")
    assert (samples.layout.levels, samples.classes) == ({0: ("1", "2")}, ("0", "1"))


@pytest.mark.parametrize(
    ("form", "cell"),
    [("", "2024-02-01"), ('"yyyy-dd-MM"', "2024-01-02"), ("yyyyMMdd", "20240201"), ("'d/M/yyyy'", "1/2/2024")],
)
def test_arff_is_read_as_it_is_declared(form, cell):
    head = f"@relation r\n@attribute a real\n@attribute d date {form}\n@attribute y {{p,q}}\n@data\n"
    for options in ({}, {"decimal": "comma"}):
        samples = read(f"{head}1.800,{cell},p\n445,?,q\n", "t.arff", **options)
        assert_array_equal(samples.cells[:, 0], [[1.8, DAY + 1], [445, nan]])


def test_a_workbook_gives_durations_in_days_and_floats_as_they_are():
    rows = [[timedelta(hours=hours), one, one] for hours, one in [(6, 1.125), (27, 2.5), (48, 1.125)]]
    samples = read(None, workbook([["a", 400.125, "y"], *rows]), categorical=["400.125"], header=True)
    assert samples.cells[:, 0, 0].tolist() == [0.25, 1.125, 2]
    assert samples.classes == samples.layout.levels[1] == ("1.125", "2.5")


def test_formulas_with_no_saved_value_are_warned_of():
    with pytest.warns(UserWarning, match="formulas with no saved value, as in B2"):
        read(None, workbook([["a", "b", "y"], [1, "=A2*2", "p"], [2, "=A3*2", "q"]]))


def test_a_workbook_counts_rows_and_names_its_sheet():
    book = openpyxl.load_workbook(workbook([["a\n(kg)", "y"], [1, "p"], [], [2, "q"], ["x", "p"]]))
    book.create_sheet("Notes")
    book.save("t.xlsx")
    with (
        pytest.warns(UserWarning, match="only the first, 'Sheet'"),
        pytest.raises(InputError, match=r"'x' in row 5, column 'a\\n\(kg"),
    ):
        read(None, "t.xlsx")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (ARFF.replace(", q", ", r"), {"name": "t.arff"}, "as ARFF in line 11"),
        (ARFF.replace("1.125", "heavy"), {"name": "t.arff"}, "'heavy' in line 9, column 'net weight'"),
        (ARFF.replace("yyyy-MM-dd", "dd-MMM-yy"), {"name": "t.arff"}, "in line 5.*the date format 'dd-MMM-yy"),
        (ARFF.replace("yyyy-MM-dd", "dd.MM.yyyy"), {"name": "t.arff"}, "in line 9.* does not match format"),
        (ARFF.replace("integer", "relational"), {"name": "t.arff"}, "as ARFF in line 3"),
        (ARFF[: ARFF.index("1.125")], {"name": "t.arff"}, "no rows after @data"),
        ("a,y\n1,2\n", {"name": "t.arff"}, "as ARFF"),
        ("a,y\n1,2\n", {"name": "t.xlsx"}, "not a whole .xlsx workbook"),
        ("a b y\n1 2 p\n", {}, "holds no table.* --separator"),
        ("a,y\n1,2\n", {"separator": "||"}, r"--separator: got '\|\|'"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused_with_its_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_study_takes_arff_for_its_data():
    write("@relation r\n@attribute a real\n@attribute y {p,q}\n@data\n" + "1,p\n2,q\n" * 50, "t.arff")
    assert load_config("t.arff").task.path.name == "t.arff"


def test_a_study_is_the_same_whatever_settles_its_numbers():
    write(table([f"{row}.5" for row in range(100)], ";"))
    tasks = ({"kind": "file", "path": "t.csv"} | keys for keys in ({}, {"decimal": "point", "separator": ";"}))
    first, second = (tiny(task=task, sizes=["all"])[0].identity() for task in tasks)
    assert first == second


def test_the_separator_is_a_flag_and_a_key():
    write("a  y\n" + "".join(f" {row:3} {row // 50}\n" for row in range(100)))
    assert hardmax("fit", "t.csv", "--separator", " ", "--out", "model", "--test-share", 0).returncode == 0
    assert predicted(write("b|a\n0|3\n0|97\n", "new.csv"), "--separator", "|").prediction.tolist() == [0, 1]
    assert tiny(task={"kind": "file", "path": "t.csv", "separator": "space"}, sizes=["all"])[0].facts.n_test == 20


def test_a_polars_frame_fits_as_one_of_pandas_does():
    rng = np.random.default_rng(0)
    columns = {"colour": rng.choice(["red", "blue"], 100).tolist(), "b": rng.random(100).tolist()}
    y = [colour == "red" for colour in columns["colour"]]
    ours = SparseEncoderClassifier(random_state=0).fit(pl.DataFrame(columns), pl.Series(y))
    theirs = SparseEncoderClassifier(random_state=0).fit(pd.DataFrame(columns), y)
    assert_array_equal(ours.predict_proba(pd.DataFrame(columns)), theirs.predict_proba(pl.DataFrame(columns)[:, ::-1]))
    assert (ours.predict(pl.DataFrame(columns)).tolist(), ours.feature_names_in_.tolist()) == (y, ["colour", "b"])


def test_a_frame_of_numbers_follows_the_same_rules():
    X = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    model = SparseEncoderClassifier(random_state=0).fit(X, X.a > 0.5)
    with warnings.catch_warnings(action="error"):
        assert model.predict(pd.DataFrame({"id": 0, "B": ["?", 0], "a": ["0,9", "0,1"]})).tolist() == [True, False]
    assert model.predict(np.array([[0.9, 0], [0.1, 0]])).tolist() == [True, False]
    with pytest.warns(UserWarning, match="100 different texts.* as names or ids do"):
        from_frame(X.assign(id=[f"n{row}" for row in range(100)]))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.jsonl.gz", "t.ts.gz", "t.arff.gz"])
@pytest.mark.parametrize("blank", ["\n", " \r\n"])
def test_endless_blank_lines_are_refused(monkeypatch, name, blank):
    monkeypatch.setattr(_source, "MAX_BLANK_LINES", 1000)
    layout = read(table("12")).layout
    path = write(gzip.compress((("a,y\n1,0\n" if "csv" in name else "") + blank * 2000).encode()), name)
    for action in (lambda: read_samples(path, Reading(), FLAGS), lambda: streamed(path, layout)):
        with pytest.raises(InputError, match="limit of 1,000 blank lines"):
            action()


def test_a_file_is_refused_before_all_its_cells_are_read(monkeypatch):
    monkeypatch.setattr(_source, "MAX_CELLS", 5000)
    monkeypatch.setattr(_source, "CHUNK_CELLS", 1000)
    cut_short = gzip.compress((b"0," * 99 + b"0\n") * 50_000)[:-8]
    with pytest.raises(InputError, match="limit of 5,000 cells"):
        read(cut_short)


def test_a_message_about_a_huge_name_is_short_and_keeps_its_fix():
    with pytest.raises(InputError, match=r"'x' in line 4, column 'nnn.* \.\.\. .*--ignore$") as caught:
        read("n" * 100_000 + ",y\n1,p\n2,q\nx,p\n")
    assert len(str(caught.value)) <= 800
