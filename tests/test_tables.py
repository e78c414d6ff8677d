from pathlib import Path

import pytest

from pipeline.core import InputError
from pipeline.data._table import read_table

CLEAN = "width,depth,sold\n1.5,2,yes\n-3,4e2,no\n5,6,yes\n"


def read(content, label=None, header=None):
    path = Path("table.csv")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, label, header)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n,,\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        "Sales in 2020\n\n" + CLEAN,
        '"Sales, 2020",,\n' + CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace("sold", "sold\t"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("6,yes", "6,YES"),
        '"width","depth","sold"\n"1.5","2","yes"\n"-3","4e2","no"\n"5","6","yes"\n',
        ",width,depth,sold\n0,1.5,2,yes\n1,-3,4e2,no\n2,5,6,yes\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(content):
    table = read(content, "Sold")
    assert table.features.tolist() == [[1.5, 2], [-3, 400], [5, 6]]
    assert (table.labels.tolist(), table.classes, table.columns) == ([1, 0, 1], ["no", "yes"], ["width", "depth"])


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("1.5,2,yes\n-3,400,no\n5,6,yes\n", ["1", "2"]),
        ("1.5,2,1\n-3,400,0\n5,6,1.0\n", ["1", "2"]),
        ("1.5,2,Yes\n-3,400,no\n5,6,yes\n", ["1", "2"]),
        ("a,b (m;s),y\n1.5,2,y\n-3,400,n\n5,6,y\n", ["a", "b (m;s)"]),
        (",0,1,2\n0,1.5,2,1\n1,-3,400,0\n2,5,6,1\n", ["0", "1"]),
        ("0,1,2\n1.5,2,10\n-3,400,9\n5,6,10\n", ["0", "1"]),
        ("2019,2020,sold\n1.5,2,1\n-3,400,-1\n5,6,1\n", ["2019", "2020"]),
    ],
)
def test_the_first_row_is_a_header_only_if_it_is_one(content, columns):
    table = read(content)
    assert (table.features[0].tolist(), table.labels.tolist(), table.columns) == ([1.5, 2], [1, 0, 1], columns)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        (",2,1\n3,4,0\n5,6,1\n", "'' in line 1, column '1'"),
        (",,1\n3,4,0\n5,6,1\n", "'' in line 1, column '1'"),
        ("7,,\n3,4,0\n5,6,1\n", "no label in line 1"),
        ("#N/A,2,1\n3,4,0\n5,6,1\n", "line 1 of table.csv could be names or data"),
        ("a;b;y\n1.250;0,5;0\n980;1,5;1\n", "'0,5' in line 2, column 'b'; write numbers with a decimal point"),
        ("a\n1\n2\n", "holds no table"),
        ("a;b\n1.234,5;yes\n7,5;no\n", "'1.234,5' in line 2, column 'a'; write numbers with a decimal point"),
        ("a,b\n", "a header and no rows"),
        ("Sales,east,\n" + CLEAN, "no name in line 1"),
        ("Sales\n\n" + CLEAN.replace("-3", "x"), "'x' in line 5"),
        (CLEAN.replace("-3", "?"), r"'\?' in line 3, column 'width'; fill in"),
        (CLEAN.replace("\n-3", "\n\ninf"), "'inf' in line 4, column 'width'"),
        (CLEAN.replace("4e2", "deep"), "'deep' in line 3, column 'depth'"),
        (CLEAN.replace(",no", ","), "no label in line 3"),
        (CLEAN.replace(",no", ""), "no label in line 3"),
        (CLEAN.replace(",no", ",no,7"), "Expected 3 fields in line 3, saw 4"),
        (CLEAN.replace("no", "yes"), "has 1 distinct value "),
        (CLEAN + "7,8,maybe\n", "has 3 distinct values"),
        (CLEAN.replace("depth", "width"), "two columns named 'width'"),
        (CLEAN.replace("depth", "Höhe").encode("latin-1"), "not UTF-8"),
        ("x," * 1025 + "y\n", "limit of 1024 columns"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_place(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("content", ["0,1,2\n3,4,1\n5,6,2\n", "0,1,spam\n3,4,ham\n5,6,spam\n", "0,1\n3,0\n5,1\n"])
def test_a_first_row_that_could_be_either_is_left_to_the_user(content):
    with pytest.raises(InputError, match=r"set task\.header to true or false"):
        read(content)
    assert (len(read(content, header=True).labels), len(read(content, header=False).labels)) == (2, 3)
