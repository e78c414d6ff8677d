"""Delimited text for training."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from pipeline.core import InputError
from pipeline.files import FLAGS, KEYS, Reading, _source, read_pair, read_samples

CLEAN = "width,depth,sold\n1.5,2,yes\n-3,4e2,no\n5,6,yes\n"
CELLS = [[1.5, 2], [-3, 400], [5, 6]]


def write(content, name="table.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def read(content, **options):
    return read_samples(write(content), Reading(**options), FLAGS)


def rows(header, row, count=30):
    return "\n".join([header, *map(row, range(count))])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n,,\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
        CLEAN.replace("\n", "\n  \n,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        "Sales in 2020\n\n" + CLEAN,
        "Sales, 2020\n" + CLEAN,
        "Sales\nRegion,east,\n" + CLEAN,
        '"Sales, 2020",,\n' + CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace("sold", "sold\t"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("sold", "sold,"),
        CLEAN.replace("no", "no,,"),
        CLEAN.replace("6,yes", "6,YES"),
        CLEAN.replace(",no", ', "no"'),
        '"width","depth","sold"\n"1.5","2","yes"\n"-3","4e2","no"\n"5","6","yes"\n',
        ",width,depth,sold\n0,1.5,2,yes\n1,-3,4e2,no\n2,5,6,yes\n",
        ",Unnamed: 0.1,Unnamed: 0,width,depth,sold\n0,0,0,1.5,2,yes\n1,1,1,-3,4e2,no\n2,2,2,5,6,yes\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(content):
    samples = read(content, label="Sold")
    assert samples.cells[:, 0].tolist() == CELLS
    assert (samples.labels.tolist(), samples.classes) == ([1, 0, 1], ("no", "yes"))
    assert (samples.layout.columns, samples.layout.label) == (("width", "depth"), "sold")


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("1.5,2,yes\n-3,400,no\n5,6,yes\n", ("1", "2")),
        ("1.5,2,1\n-3,400,0\n5,6,1.0\n", ("1", "2")),
        ("1.5,2,Yes\n-3,400,no\n5,6,yes\n", ("1", "2")),
        ("1,5\t2,0\tyes\n-3\t400\tno\n5\t6\tyes\n", ("1", "2")),
        ("a,b (m;s),y\n1.5,2,y\n-3,400,n\n5,6,y\n", ("a", "b (m;s)")),
        ("Na,null,type\n1.5,2,y\n-3,400,n\n5,6,y\n", ("Na", "null")),
        (",0,1,2\n0,1.5,2,1\n1,-3,400,0\n2,5,6,1\n", ("0", "1")),
        ("0,1,2\n1.5,2,10\n-3,400,9\n5,6,10\n", ("0", "1")),
        ("2019,2020,sold\n1.5,2,1\n-3,400,-1\n5,6,1\n", ("2019", "2020")),
    ],
)
def test_the_first_row_is_a_header_only_if_it_is_one(content, columns):
    samples = read(content)
    assert (samples.cells[:, 0].tolist(), samples.labels.tolist()) == (CELLS, [1, 0, 1])
    assert samples.layout.columns == columns


@pytest.mark.parametrize(
    "content",
    ["red,big,yes\nred,small,no\nblue,big,yes\n", "?,?,yes\n1,2,no\n3,4,yes\n", "Ann,1,yes\nBo,2,no\nCy,3,yes\n"],
)
def test_a_first_row_of_words_is_not_eaten(content):
    assert read(content).labels.tolist() == [1, 0, 1]
    assert read("first,second,label\n" + content).labels.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "content",
    [
        "0,1,2\n3,4,1\n5,6,2\n",
        "0,1,spam\n3,4,ham\n5,6,spam\n",
        "0,1\n3,0\n5,1\n",
        "#N/A,2,1\n3,4,0\n5,6,1\n",
        "red,y\nblue,y\nblue,n\n",
        "0.5,0.2,maybe\n0.1,0.9,yes\n0.7,0.1,no\n",
        "2019,2020,2021\n3,4,yes\n5,6,no\n",
    ],
)
def test_a_first_row_that_could_be_either_is_left_to_the_user(content):
    with pytest.raises(InputError, match=r"line 1 of table\.csv could be names or data; give --header or --no-header"):
        read(content)
    with pytest.raises(InputError, match=r"set task\.header to true or false"):
        read_samples(write(content), Reading(), KEYS)
    assert (len(read(content, header=True)), len(read(content, header=False))) == (2, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        ("a\n1\n2\n", "holds no table"),
        ("a,b\n", "a header and no rows"),
        ("7,,\n3,4,0\n5,6,1\n", "no label in line 1"),
        ("a,b\n$12,yes\n$7,no\n", r"'\$12' in line 2, column 'a'"),
        (rows("a,b", lambda row: f"{row} kg,{row % 2}", 21), "'0 kg' in line 2, column 'a'"),
        (CLEAN.replace("depth", ""), "no name in line 1"),
        ("Sales\n\n" + CLEAN.replace("-3", "x"), "'x' in line 5, column 'width'.* --categorical"),
        (CLEAN.replace("\n-3", "\n\ninf"), "'inf' in line 4, column 'width'"),
        (CLEAN.replace("4e2", "1e999"), "'1e999' in line 3, column 'depth'"),
        (CLEAN.replace(",no", ","), "no label in line 3"),
        (CLEAN.replace(",no", ",NA"), "no label in line 3.* if 'NA' is a class, name the column in --categorical"),
        (CLEAN.replace(",no", ",#N/A"), "no label in line 3"),
        ("a,y\n1,0\n2,None\n3,1\n", "no label in line 3"),
        ("Sales, north, final\n" + CLEAN, "names in line 1 and again in line 2; remove the title"),
        (CLEAN.replace(",4e2", ""), "2 cells in line 3 and 3 in line 1"),
        (CLEAN.replace(",no", ",no,7"), "4 cells in line 3 and 3 in line 1"),
        (CLEAN.replace(",no", ',"no'), "quotation mark in line 3"),
        (CLEAN.replace(",yes", ',"yes'), "quotation mark in line 2"),
        (CLEAN.replace("no", "yes"), "has 1 distinct value "),
        (CLEAN.replace("depth", "width"), "two columns named 'width'"),
        (CLEAN.replace("depth", "Höhe").encode("latin-1"), "not UTF-8.* --encoding"),
        (CLEAN.encode("utf-16-le"), "not UTF-8.* --encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PK\x03\x04rest", 'save the sheet as "CSV UTF-8"'),
        (rows("a,b", lambda row: f"1,{row / 7}"), "measurements, not classes.* --label"),
        (rows("a,b", lambda row: f"1,p{row}"), "a class of its own.* --label"),
        (rows("a,b", lambda row: f"1,{row % 101}", 303), "limit is 100 classes"),
        (rows("a,b", lambda row: f"name{row},{row % 2}"), "30 different texts.* --ignore"),
        ("x," * 8192 + "y\n", "limit of 8,192 columns"),
        ("7," * 4097 + "0\n" + "7," * 4097 + "0\n", "limit of 4,096"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_could_be_misread_is_refused_with_its_place(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "sould"}, "--label: table.csv has no column 'sould'; did you mean sold"),
        ({"ignore": ("width", "depth")}, "no column of inputs"),
        ({"label": "sold", "ignore": ("sold",)}, "--label and --ignore both"),
        ({"label": "sold", "group": "sold"}, "--label and --group are both"),
        ({"id": "width"}, "--id and --position go together"),
        ({"shape": (2, 2)}, "--shape: table.csv has 2 columns of inputs, not 2 x 2"),
        ({"encoding": "utf-9"}, "--encoding: there is no encoding"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **options)


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 2), ("MAX_CELLS", 8), ("MAX_BYTES", 500)])
def test_limits_count_what_is_unpacked(monkeypatch, limit, value):
    monkeypatch.setattr(_source, limit, value)
    with pytest.raises(InputError, match="more than the limit"):
        read(gzip.compress((CLEAN + "\n" * 1000).encode()))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_named(encoding):
    assert read(CLEAN.replace("depth", "Höhe").encode(encoding), encoding=encoding).layout.columns == ("width", "Höhe")


def test_numbers_keep_the_bits_that_a_stored_study_has_summed():
    cells = read("a,b,c,y\n-0,-0,0.12345678901234567,1\n1,1.5,9007199254740993,0\n").cells
    assert cells.tobytes() == np.array([[0.0, -0.0, 0.12345678901234567], [1, 1.5, 2**53]]).tobytes()


def test_categories_and_missing_values():
    samples = read(
        "size,colour,zip,new,area,extra,y\n1,Red,10,TRUE,NA,None,a\n?,blue,9,false,EU,wifi,b\n"
        "None, red ,10.0,,AS,?,c\n",
        categorical=("ZIP",),
    )
    levels = {1: ("blue", "Red"), 2: ("9", "10"), 3: ("false", "TRUE"), 4: ("AS", "EU", "NA"), 5: ("None", "wifi")}
    assert samples.layout.levels == levels
    assert_array_equal(samples.cells[:, 0], [[1, 1, 1, 1, 2, 0], [nan, 0, 0, 0, 1, 1], [nan, 1, 1, nan, 0, nan]])


@pytest.mark.parametrize(
    ("given", "options", "classes", "labels"),
    [
        ("10 9 02", {}, ("02", "9", "10"), [2, 1, 0]),
        ("None mild Severe", {}, ("mild", "None", "Severe"), [1, 0, 2]),
        ("NA EU AS", {}, ("AS", "EU", "NA"), [2, 1, 0]),
        ("yes N/A no", {"categorical": ("y",)}, ("N/A", "no", "yes"), [2, 0, 1]),
    ],
)
def test_labels_come_back_as_they_were_given(given, options, classes, labels):
    samples = read("x,y\n" + "".join(f"1,{label}\n" for label in given.split()), **options)
    assert (samples.classes, samples.labels.tolist()) == (classes, labels)


def test_a_shape_makes_tokens_and_other_roles_are_no_inputs():
    content = "id,a0,k0,a1,k1,y,site\n7,1,u,2,v,no,A\n8,3,w,4,u,yes,b\n9,5,v,6,v,no,a\n"
    samples = read(content, shape=(2, 2), ignore=("id",), group="site")
    assert samples.cells.tolist() == [[[1, 0], [2, 1]], [[3, 2], [4, 0]], [[5, 1], [6, 1]]]
    assert (samples.layout.levels, samples.layout.label) == ({1: ("u", "v", "w")}, "y")
    assert samples.groups.tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="numbers in column 'a0' and words in 'k0'"):
        read(content, shape=(4, 1), ignore=("id", "site"))


def test_semicolons_within_cells_do_not_separate():
    samples = read("Title\na,tags,y\n1,x;y,yes\n2,x;z,no\n3,x;y,yes\n")
    assert (samples.layout.columns, samples.layout.levels) == (("a", "tags"), {1: ("x;y", "x;z")})


def test_codes_that_are_equal_as_numbers_stay_apart():
    samples = read("a,y\n1,3.10\n2,3.9\n3,3.1\n4,01\n5,1\n6,1.0\n")
    assert (samples.classes, samples.labels.tolist()) == (("01", "1", "3.1", "3.10", "3.9"), [3, 4, 2, 0, 1, 1])


def test_a_repeated_pandas_index_is_no_input():
    assert read(rows(",a,y", lambda row: f"{row % 10},1,{row % 2}")).layout.columns == ("a",)


def test_lines_are_counted_across_blocks_and_cells_of_several_lines(monkeypatch):
    monkeypatch.setattr(_source, "CHUNK_CELLS", 3)
    content = rows("a,note,y", lambda row: f'{row},"one, two\nthree",{row % 2}' if row % 3 else f"{row},,{row % 2}")
    assert read(content, ignore=("note",)).cells.ravel().tolist() == list(range(30))
    with pytest.raises(InputError, match="'x' in line 52"):
        read(content + "\nx,,0", ignore=("note",))


def test_a_test_file_is_read_under_the_training_files_layout():
    training = write("a,kind,y\n1,u,no\n2,v,yes\n")
    samples, n_training = read_pair(training, write("Y;Kind;A\nYES;w;3,5\nyes;V;?\n", "test.csv"), Reading(), FLAGS)
    assert (n_training, samples.labels.tolist(), samples.classes) == (2, [0, 1, 1, 1], ("no", "yes"))
    assert_array_equal(samples.cells[:, 0], [[1, 0], [2, 1], [3.5, -1], [nan, 1]])
    for content, message in [
        ("a,kind,y\nbig,u,no\n", "task.test: test.csv has 'big' in line 2"),
        ("a,kind,y\n1,u,no.\n", "'no.' in line 2, column 'y'; the training file has no such class"),
        ("a,kind\n1,u\n", "no column 'y'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_pair(training, write(content, "test.csv"), Reading(), KEYS)
