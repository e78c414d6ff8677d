"""Strings of symbols as sequences, from a file or a frame to a stored model."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import hardmax, tiny

from pipeline import SparseEncoderClassifier
from pipeline.core import InputError
from pipeline.files import FLAGS, Reading, read_pair, read_samples, stream_samples

CLEAN = "dna,y\nGAT,u\nCA,v\nT,u\n"
SPELT = ["GAT", "CAA", "TTT"]


def write(content, name="t.csv"):
    Path(name).write_text(content)
    return Path(name)


def read(content, name="t.csv", **options):
    return read_samples(write(content, name), Reading(**{"symbols": "dna"} | options), FLAGS)


def spelt(samples, cell=0):
    """With ? for a missing symbol, and ! for an unknown one."""
    levels = (*samples.layout.levels[cell], "!")
    return ["".join("?" if np.isnan(code) else levels[int(code)] for code in row) for row in samples.cells[..., cell]]


def genes(n, seed=0):
    """The class shows in the second symbol."""
    rng = np.random.default_rng(seed)
    strings = ["".join(rng.choice(list("ACGT"), length)) for length in rng.integers(3, 7, n)]
    return pd.DataFrame({"dna": strings, "y": ["yes" if string[1] in "AG" else "no" for string in strings]})


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (CLEAN, {}, SPELT),
        ("y;DNA\r\nu; GAT \r\nv;CA\r\nu;T\r\n", {}, SPELT),
        ("GAT,0\nCA,1\nT,0\n", {"symbols": 1, "header": False}, SPELT),
        ("dna,y\n001,u\n10,v\n1e5,u\n", {}, ["001", "100", "1e5"]),
        ("dna,y\nα語🙂,u\n?α,v\na b,u\n", {}, ["α語🙂", "?αα", "a b"]),  # noqa: RUF001
        ("dna,y\na b c,u\nc b a,v\nb b c,u\n", {}, ["a b c", "c b a", "b b c"]),
        (
            '{"dna": "GAT", "y": 0}\n{"dna": "NA", "y": 1}\n{"dna": "T", "y": 0}\n',
            {"name": "t.jsonl"},
            ["GAT", "NAA", "TTT"],
        ),
    ],
)
def test_each_character_is_a_token_and_the_last_one_pads(content, options, expected):
    samples = read(content, **options)
    assert (spelt(samples), samples.layout.n_cells, samples.labels.tolist()) == (expected, 1, [0, 1, 0])
    again = stream_samples(Path(options.get("name", "t.csv")), samples.layout, Reading(), FLAGS)
    assert [string for chunk in again for string in spelt(chunk)] == expected


def test_other_columns_give_each_token_more_cells():
    samples = read("dna,age,fold,y\nGAT,3,(.),u\nCA,4,..,v\n", symbols=["dna", "fold"])
    assert (spelt(samples), spelt(samples, 2)) == (["GAT", "CAA"], ["(.)", "..."])
    assert samples.cells[..., 1].tolist() == [[3, 3, 3], [4, 4, 4]]


def test_the_training_file_decides_the_length_and_the_alphabet():
    test = write("y,dna\nu,gaNCC\nv,c\n", "test.csv")
    with pytest.warns(UserWarning, match="only their first 3 tokens"):
        samples, _ = read_pair(write(CLEAN), test, Reading(symbols="dna"), FLAGS)
    assert spelt(samples) == [*SPELT, "GA!", "CCC"]


def test_letters_in_both_cases_are_one_symbol_with_a_warning():
    with pytest.warns(UserWarning, match="both 'C' and 'c'"):
        assert spelt(read("dna,y\nCO,u\nOc,v\n")) == ["CO", "OC"]


def test_short_strings_are_padded_a_few_at_a_time():
    layout = read(f"dna,y\n{'A' * 4000},u\nC,v\n").layout
    chunks = list(stream_samples(write("dna\n" + "A\nC\nC\n" * 200), layout, Reading(), FLAGS))
    assert max(map(len, chunks)) < 300
    assert np.concatenate([chunk.cells[:, -1, 0] for chunk in chunks]).tolist() == [0, 1, 1] * 200


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + ",v\n", {}, "line 5, column 'dna'; a sequence needs a symbol"),
        (CLEAN + "NA,v\n", {}, "line 5, column 'dna'; that marks a missing sequence"),
        (CLEAN + '"GA\nTC",v\n', {}, "line 5, column 'dna'; a line break"),
        (CLEAN + "A" * 5000 + ",v\n", {}, "5,000 x 1 values, more than the limit"),
        ('{"dna": 11, "y": 0}\n{"dna": 10, "y": 1}\n', {"name": "t.jsonl"}, "'11' in line 1.*store the column as text"),
        ('{"dna": "A", "y": 0}\n{"y": 1}\n', {"name": "t.jsonl"}, "line 2.*needs a symbol"),
        ('{"dna": "A"}\n{"dna": "C"}\n', {"name": "t.jsonl"}, "no column left for the label"),
        ("dna,fold,y\nGA,..,u\nCA,.,v\n", {"symbols": ["dna", "fold"]}, "'.' in line 3, column 'fold'.*equally long"),
        ("id,dna,y\n" + "".join(f"g{i},GATC,{i % 2}\n" for i in range(30)), {}, "column 'id', as names or ids do"),
        (CLEAN, {"symbols": "dnaa"}, "--symbols: t.csv has no column 'dnaa'; did you mean dna"),
        (CLEAN, {"ignore": ["dna"]}, "--symbols: another option names 'dna'"),
        (CLEAN, {"label": "dna"}, "--symbols: another option names 'dna'"),
        (CLEAN, {"shape": (3, 1)}, "--shape: --symbols makes a sequence"),
        (CLEAN, {"text": "dna"}, "--text: --symbols makes a sequence"),
        ("@data\n1,2:a\n", {"name": "t.ts"}, "--symbols: t.ts has no named columns"),
        (genes(99).to_csv(index=False), {"symbols": None}, "--symbols if each character is a token"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_model_remembers_its_column_of_symbols():
    genes(300).to_csv("genes.csv", index=False)
    new = genes(40, seed=1)
    new[["dna"]].to_csv("new.csv", index=False)
    done = hardmax("fit", "genes.csv", "--symbols", "dna", "--test-share", 0, "--out", "model")
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(StringIO(hardmax("predict", "model", "new.csv").stdout)).prediction.tolist() == new.y.tolist()
    assert SparseEncoderClassifier.load("model").predict(new.dna.tolist()).tolist() == new.y.tolist()


def test_a_study_reads_symbols():
    genes(300).to_csv("genes.csv", index=False)
    study, runner = tiny(task={"kind": "file", "path": "genes.csv", "symbols": "dna"}, sizes=["all"])
    assert (study.facts.seq_len, study.facts.d_token) == (6, 4)
    test = runner.source.test()
    np.testing.assert_array_equal(np.isin(test.x[:, 1, 0], (0, 2)), test.y)


@pytest.mark.parametrize(
    ("symbols", "inputs"),
    [(True, lambda X: X.dna.tolist()), (True, lambda X: X[["dna"]]), ("dna", lambda X: X[["dna"]].assign(site="a"))],
)
def test_the_estimator_reads_symbols(symbols, inputs):
    old, new = genes(300), genes(40, seed=1)
    model = SparseEncoderClassifier(symbols=symbols, random_state=0).fit(inputs(old), old.y)
    model.save("model")
    assert model.score(inputs(new), new.y) == SparseEncoderClassifier.load("model").score(inputs(new), new.y) == 1


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"symbols": True}, genes(2), "X has 2 columns; set symbols to the name"),
        ({"symbols": True}, np.zeros((2, 3)), "give a string of symbols for each sample"),
        ({"symbols": True}, [11, 10], "store the column as text"),
        ({"symbols": True}, ["GA", None], "row 1.*needs a symbol"),
        ({"symbols": "dna"}, ["GA", "T"], "give True for n strings"),
        ({"symbols": "dnaa"}, genes(2), "did you mean dna"),
        ({"symbols": True, "embedding": "bert"}, ["GA", "T"], "give one of the two"),
    ],
)
def test_the_estimator_refuses_what_is_no_symbols(parameters, X, message):
    with pytest.raises(InputError, match=message):
        SparseEncoderClassifier(**parameters).fit(X, [0, 1])
