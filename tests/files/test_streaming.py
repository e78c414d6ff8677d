"""Files and frames under a model's layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from pipeline.core import InputError
from pipeline.files import FLAGS, Layout, Reading, _source, from_frame, stream_samples

NAMED = Layout(1, 3, ("a", "kind", "b"), {1: ("u", "v")}, "y", all_columns=("y", "a", "kind", "id", "b"))
NUMBERED = Layout(1, 2, ("1", "2"), label="3", all_columns=("1", "2", "3"))
LONG = Layout(2, 1, ("x",), label="y", id="id", position="t", all_columns=("id", "t", "x", "y"))
LONE = Layout(1, 1, ("a",), label="y", all_columns=("a", "y"))
CELLS = [[1.5, 1, 2], [nan, -1, 4]]


def chunks(content, layout, **options):
    Path("new.csv").write_text(content)
    return stream_samples(Path("new.csv"), layout, Reading(**options), FLAGS)


def cells(content, layout, **options):
    return np.concatenate([chunk.cells.reshape(len(chunk), -1) for chunk in chunks(content, layout, **options)])


@pytest.mark.parametrize(
    "content",
    [
        "a,kind,b\n1.5,v,2\n,w,4\n",
        "Title\n\n,B , more,KIND,y,A\n0,2,x, V,,1.5\n,,,,,\n1,4,x,w,,NA\n",
        "b;a;kind\r2;1,5;v\r4;?;w",
        "no,1.5,v,7,2\nyes,,w,8,4\n",
        "1.5,v,7,2\n,w,8,4\n",
        "1.5,v,2\n?,w,4\n",
        "no,1.5,v,7,2,\nyes,,w,8,4,\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*rows of empty cells")
def test_columns_are_found_by_name_or_by_position(content):
    assert_array_equal(cells(content, NAMED), CELLS)


@pytest.mark.parametrize("layout", [NUMBERED, Layout(2, 1)])
@pytest.mark.parametrize("content", ["5,6\n7,\n", "p,q\n5,6\n7,\n", ",p,q,y\n0,5,6,1\n1,7,,1\n"])
def test_a_layout_without_names_goes_by_position(layout, content):
    assert_array_equal(cells(content, layout), [[5, 6], [7, nan]])


@pytest.mark.parametrize(
    "content", ['a\n1.5\n""\n\n3\n', "1.5\n?\n3\n", "Title\nA\n1,5\nNA\n3\n", "a,y\n1.5,p\n,p\n3,p"]
)
def test_one_input_needs_only_one_column(content):
    assert_array_equal(cells(content, LONE), [[1.5], [nan], [3]])


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("a,kind,c\n1,u,2\n", NAMED, "no column 'b'"),
        ("p,q,r\n1,u,2\n", NAMED, "no column 'a', 'kind', 'b'.* --no-header"),
        ("a,kind,b,b\n1,u,2,3\n", NAMED, "two columns named 'b'"),
        ("a,kind,b\n1,u,2\n1,u,two\n", NAMED, "'two' in line 3, column 'b'"),
        ("a,kind,b\n", NAMED, "a header and no rows"),
        ("1,u\n", NAMED, "2 columns where the training data had 5"),
        ("0,1,u,2\n1,1,u,2\n2,1,u,2\n", NAMED, "a first or last column that may not belong"),
        ("?,\n3,4\n", NUMBERED, "a title or a row in line 1"),
        ("1,2\n3,4\n", NUMBERED, "could be names or data"),
        ("0,1\n3,4\n", Layout(2, 1), "could be names or data"),
    ],
)
def test_what_does_not_fit_is_refused(content, layout, message):
    with pytest.raises(InputError, match=message):
        cells(content, layout)


def test_late_chunks_are_read_by_the_same_rules(monkeypatch):
    monkeypatch.setattr(_source, "CHUNK_CELLS", 10)
    plain = "b,kind,a\n" + "2, V,1.5\n" * 40
    assert_array_equal(cells(plain + "\n4,w,?\n2,v,1.5\n", NAMED), [*[CELLS[0]] * 40, *CELLS[::-1]])
    for odd, shown in (("x", "'x'"), ("inf", "'inf'")):
        with pytest.raises(InputError, match=f"{shown} in line 42, column 'a'"):
            cells(f"{plain}2,v,{odd}\n", NAMED)


def test_rows_come_in_chunks_with_no_limit(monkeypatch):
    monkeypatch.setattr(_source, "CHUNK_CELLS", 10)
    monkeypatch.setattr(_source, "MAX_ROWS", 5)
    stream = chunks("".join(f"{row},1\n" for row in range(100)) + "x,1\n", NUMBERED, header=False)
    first, second = next(stream), next(stream)
    assert np.vstack([first.cells, second.cells])[:, 0, 0].tolist() == list(range(len(first) + len(second)))
    with pytest.raises(InputError, match="line 101"):
        list(stream)


@pytest.mark.parametrize("chunk_cells", [1, 1000])
def test_sequences_come_whole_and_in_order_of_first_appearance(monkeypatch, chunk_cells):
    monkeypatch.setattr(_source, "CHUNK_CELLS", chunk_cells)
    with pytest.warns(UserWarning, match="first 2 tokens") as caught:
        found = list(chunks("id,t,x\nc,2,2\na,1,3\nc,1,1\nc,3,0\nb,1,4\nb,2,5\nb,3,0\n", LONG))
    assert (len(caught), len(found)) == (1, 2 if chunk_cells == 1 else 1)
    assert np.concatenate([chunk.ids for chunk in found]).tolist() == ["c", "a", "b"]
    assert np.concatenate([chunk.cells for chunk in found])[..., 0].tolist() == [[1, 2], [3, 3], [4, 5]]


def test_a_frames_types_say_what_is_categorical():
    frame = pd.DataFrame(
        {
            "a": pd.array([1, None], "Int64"),
            "kind": pd.Series(["v", "u"], dtype=object),
            "code": pd.Categorical([10, 9]),
            "floor": pd.array(["1", None], "string"),
            "new": [True, False],
        }
    )
    samples = from_frame(frame)
    assert samples.layout.levels == {1: ("u", "v"), 2: ("9", "10")}
    assert_array_equal(samples.cells[:, 0], [[1, 1, 1, 1, 1], [nan, 0, 0, nan, 0]])
    assert_array_equal(from_frame(frame.iloc[::-1, ::-1], samples.layout).cells, samples.cells[::-1])
    assert_array_equal(cells(frame.to_csv(), samples.layout), samples.cells[:, 0])


def test_a_stray_cell_makes_no_categories_of_a_frames_numbers():
    numbers = [str(number) for number in range(30)]
    assert_array_equal(from_frame(pd.DataFrame({"a": [*numbers, "?"]})).cells.ravel(), [*range(30), nan])
    with pytest.raises(InputError, match="'x' in row 30, column 'a'"):
        from_frame(pd.DataFrame({"a": [*numbers, "x"]}))


def test_a_frame_is_matched_like_a_file():
    frame = pd.DataFrame({"B": [2, 4], "a": [1.5, None], "more": 0, "kind": ["V", "w"]})
    assert_array_equal(from_frame(frame, NAMED).cells[:, 0], CELLS)
    assert from_frame(frame[:0], NAMED).cells.shape == (0, 1, 3)
    assert from_frame(pd.DataFrame([[5, 6, 1]]), NUMBERED).cells.tolist() == [[[5, 6]]]
    long = from_frame(pd.DataFrame({"id": [8, 7, 8], "t": [1, 0, 0], "x": [2, 3, 1]}), LONG)
    assert (long.ids.tolist(), long.cells[..., 0].tolist()) == ([8, 7], [[1, 2], [3, 3]])
