"""Parquet, JSON Lines, arrays and sequences."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from pipeline.core import InputError
from pipeline.files import FLAGS, Reading, _source, read_pair, read_samples, stream_samples

FRAME = pd.DataFrame({"a": [1.5, nan, 3], "kind": ["v", "u", None], "new": [True, False, True], "y": [10, 9, 10]})
PADDED = [[[1, 2], [3, 4], [5, 6]], [[7, nan], [9, 10], [9, 10]]]
LONG = "id,t,u,v,y\nb,10,5,6,p\na,1,7,?,q\nb,2,3,4,p\na,2,9,10,q\nb,1,1,2,p\n"
TS = "# A note\n@problemName T\n@classLabel true p q\n@data\n1,3,5:2,4,6:p\n\n7,9:?,10:q\n"


def write(name, text):
    Path(name).write_text(text)
    return name


def read(name, **options):
    """Prediction must see the same cells."""
    samples = read_samples(Path(name), Reading(**options), FLAGS)
    chunks = stream_samples(Path(name), samples.layout, Reading(), FLAGS)
    assert_array_equal(np.concatenate([chunk.cells for chunk in chunks]), samples.cells)
    return samples


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.jsonl.gz", "t.tsv.gz"])
def test_every_format_gives_the_same_table(name):
    frame = FRAME.set_axis([7, 3, 5]).astype({"kind": "category"})
    if "parquet" in name:
        frame.to_parquet(name)
    elif "jsonl" in name:
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_csv(name, sep="\t")
    samples = read(name)
    assert_array_equal(samples.cells[:, 0], [[1.5, 1, 1], [nan, 0, 0], [3, nan, 1]])
    assert (samples.labels.tolist(), samples.classes) == ([1, 0, 1], ("9", "10") if "tsv" in name else (9, 10))


def test_a_named_index_in_parquet_is_not_the_label():
    FRAME.set_axis(pd.Index([7, 3, 5], name="row")).to_parquet("t.parquet")
    assert read("t.parquet").layout.all_columns == ("row", "a", "kind", "new", "y")


@pytest.mark.parametrize("chunk_cells", [1, 1000])
def test_json_lines_may_lack_keys_and_mix_types(monkeypatch, chunk_cells):
    monkeypatch.setattr(_source, "CHUNK_CELLS", chunk_cells)
    write("t.jsonl", '{"a": 1, "y": "NA"}\n\n{"a": "?", "b": 2, "y": "no"}\n{"a": 2.5, "b": null, "y": "no"}')
    samples = read_samples(Path("t.jsonl"), Reading(), FLAGS)
    assert_array_equal(samples.cells[:, 0], [[1, nan], [nan, 2], [2.5, nan]])
    assert samples.classes == ("NA", "no")


def test_the_training_file_gives_the_classes_their_type():
    FRAME.to_parquet("t.parquet")
    FRAME.to_csv("t.csv")
    samples, _ = read_pair(Path("t.parquet"), Path("t.csv"), Reading(), FLAGS)
    assert (samples.classes, samples.labels.tolist()) == ((9, 10), [1, 0, 1] * 2)
    assert_array_equal(samples.cells[:3], samples.cells[3:])


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("t.csv", LONG, {"id": "id", "position": "t"}),
        ("t.csv", LONG.replace("b,", "b,2024-01-0").replace("-010", "-10").replace("a,", "a,2023-12-0"), None),
        ("t.ts", TS, {}),
        ("t.ts", "\ufeff" + TS.replace("\n", "\r\n").replace(",", ", ").replace("@data", "@DATA"), {}),
        ("t.jsonl", '{"u": [1, 3, 5], "v": [2, 4, 6], "y": "p"}\n{"u": [7, 9], "v": ["?", 10], "y": "q"}', {}),
        ("t.jsonl", '{"x": [[1, 2], [3, 4], [5, 6]], "y": "p"}\n{"x": [[7, null], [9, 10]], "y": "q"}', {}),
    ],
)
def test_a_short_sequence_repeats_its_last_token(name, text, options):
    samples = read(write(name, text), **({"id": "id", "position": "t"} if options is None else options))
    assert_array_equal(samples.cells, PADDED)
    assert (samples.labels.tolist(), samples.classes) == ([0, 1], ("p", "q"))


def test_long_format_has_an_id_and_a_group_for_each_sequence():
    samples = read(write("t.csv", LONG), id="id", position="t", group="id")
    assert (samples.ids.tolist(), samples.groups.tolist(), samples.layout.name(2, 1)) == (["b", "a"], [0, 1], "v[2]")


def test_a_value_beside_lists_goes_to_every_token():
    pd.DataFrame({"x": [[1, 2], [3]], "kind": ["v", "u"], "y": [True, False]}).to_parquet("t.parquet")
    samples = read("t.parquet")
    assert (samples.cells.tolist(), samples.classes) == ([[[1, 1], [2, 1]], [[3, 0], [3, 0]]], (False, True))


def test_a_test_files_longer_sequences_are_cut():
    write("a.ts", TS)
    write("b.ts", TS.replace("7,9:?,10", "1,2,3,4:5,6,7,8"))
    with pytest.warns(UserWarning, match="only their first 3 tokens"):
        samples, n_training = read_pair(Path("a.ts"), Path("b.ts"), Reading(), FLAGS)
    assert (n_training, samples.cells[3].tolist()) == (2, [[1, 5], [2, 6], [3, 7]])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", LONG.replace("b,2,", "b,10,"), "'10' in line 4, column 't'; line 2 has the same position"),
        ("t.csv", LONG.replace("4,p", "4,q"), "'q' in line 4, column 'y'; line 6 of the same sequence"),
        ("t.csv", LONG.replace("a,2", "a,?"), r"'\?' in line 5, column 't'"),
        ("t.csv", LONG.replace("a,2", ",2"), "'' in line 5, column 'id'"),
        ("t.ts", TS.replace("9:", "inf:"), "'inf' in line 7"),
        ("t.ts", TS.replace("?,10", "10"), "odd sample in line 7"),
        ("t.ts", TS.replace(":q", ""), "odd sample in line 7"),
        ("t.ts", TS.replace("true p q", "false"), "no classes"),
        ("t.ts", "", "no line @data"),
        ("t.jsonl", "\n", "no rows"),
        ("t.jsonl", '{"a": 1, "y": 0}\n{"a": 1,', "no whole JSON object in line 2"),
        ("t.jsonl", '{"a": 1, "y": 0}\n{"a": 1}', "no label in line 2"),
        ("t.jsonl", '{"a": Infinity, "y": 0}\n{"a": 1, "y": 1}', "'inf' in line 1, column 'a'"),
        ("t.jsonl", '{"a": {"b": 1}, "y": 0}\n{"a": null, "y": 1}', "column 'a'.* --ignore"),
        ("t.jsonl", '{"a": [1], "y": 0}\n{"a": [], "y": 1}', "line 2, column 'a'.* not empty"),
        ("t.parquet", "", "not a whole Parquet file"),
        ("t.npz", "", "not a whole .npz file"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(name, text, message):
    with pytest.raises(InputError, match=message):
        read(write(name, text), **({"id": "id", "position": "t"} if name == "t.csv" else {}))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("y", [["b", "a"], [2.5, -1.0], [True, False]])
def test_arrays_keep_their_shape_and_labels(order, y):
    np.savez_compressed("t.npz", X=np.array(PADDED, np.float32, order=order), y=y)
    samples = read("t.npz")
    assert_array_equal(samples.cells, PADDED)
    assert (samples.labels.tolist(), repr(samples.classes)) == ([1, 0], repr(tuple(y[::-1])))


def test_a_flat_array_is_one_token_unless_a_shape_is_given():
    np.savez("t.npz", X=np.reshape(PADDED, (2, 6)), y=[0, 1])
    assert read("t.npz").cells.shape == (2, 1, 6)
    assert_array_equal(read("t.npz", shape=(3, 2)).cells, PADDED)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": PADDED}, "no array y"),
        ({"X": PADDED, "y": np.array(["a", "b"], object)}, "never unpickled"),
        ({"X": PADDED, "y": [0, 1, 0]}, "each of X's 2 samples"),
        ({"X": PADDED, "y": [0, nan]}, "no label in row 1"),
        ({"X": [[1], [np.inf]], "y": [0, 1]}, r"infinity at X\[1, 0\]"),
        ({"X": np.ones((0, 2)), "y": []}, r"shape \(0, 2\)"),
    ],
)
def test_bad_arrays_are_refused(arrays, message):
    np.savez("t.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read("t.npz")


def test_an_array_is_refused_by_its_size_before_it_is_unpacked():
    with zipfile.ZipFile("t.npz", "w") as archive, archive.open("X.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 64, 64)})
    with pytest.raises(InputError, match="limit of 100,000,000 cells"):
        read("t.npz")
