"""Which categories reach a learner as indicators, and what is said of the others."""

import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import hardmax, tiny, write_config

from pipeline import SparseEncoderClassifier
from pipeline.core import Scaling
from pipeline.files import Layout, Samples
from pipeline.model import PADDING, Model, Preprocessor, _levels


def columns(*counts):
    """A table with a categorical column for each list of counts. The shorter columns end in missing values."""
    cells = np.full((max(map(sum, counts)), 1, len(counts)), np.nan)
    for cell, own in enumerate(counts):
        cells[: sum(own), 0, cell] = np.repeat(np.arange(len(own)), own)
    levels = {cell: tuple(f"v{code}" for code in range(len(own))) for cell, own in enumerate(counts)}
    return cells, Layout(1, len(counts), tuple("abcdefgh"[: len(counts)]), levels)


def rare_shops():
    """40 shops of five rows each, and 50 of one."""
    shop = np.r_[np.repeat(np.arange(40), 5), 40 + np.arange(50)]
    X = pd.DataFrame({"shop": [f"s{one}" for one in shop], "width": np.random.default_rng(0).normal(size=250).round(2)})
    return X, np.where(X.width > 0, "yes", "no")


def test_every_level_that_is_seen_twice_is_kept_and_nothing_is_said():
    cells, layout = columns([2] * 200)
    preprocessor = Preprocessor.fit(cells, layout)
    assert (preprocessor.layout, preprocessor.note) == (layout, "")
    np.testing.assert_array_equal(preprocessor(cells, layout)[:, 0].argmax(axis=1), cells.ravel())


def test_a_columns_commonest_are_kept_even_if_seen_once():
    preprocessor = Preprocessor.fit(*columns([1] * 40 + [3] * 20))
    assert preprocessor.layout.levels[0] == tuple(f"v{code}" for code in [*range(12), *range(40, 60)])
    assert preprocessor.note == (
        "the encoder treats rare categories as one: 28 of the 60 in column 'a' (28.0% of the rows); "
        "each of them occurs only once"
    )


def test_the_commonest_levels_of_all_columns_share_the_total():
    preprocessor = Preprocessor.fit(*columns([2] * 1500, [3] * 1000, [1000] * 3))
    assert [len(levels) for levels in preprocessor.layout.levels.values()] == [497, 1000, 3]
    assert "1,003 of the 1,500 in column 'a' (66.9% of the rows); " in preprocessor.note
    assert preprocessor.note.endswith("up to 1,500 in all")


def test_a_million_rows_keep_as_many_as_memory_allows():
    cells, layout = columns([100] * 10_000)
    d_token, note = Preprocessor.preview(Samples(layout, cells), np.arange(len(cells)))
    assert d_token == 100
    assert note.endswith("up to 100 in all, which is what memory allows for 1,000,000 rows")


def test_a_studys_limit_holds_at_every_sample_size(monkeypatch):
    monkeypatch.setattr(_levels, "MOST_NUMBERS", 800 * 41)
    pd.DataFrame({"shop": [f"s{row % 60}" for row in range(1000)], "y": np.arange(1000) % 2}).to_csv("t", index=False)
    study, runner = tiny(task={"kind": "file", "path": "t"}, sizes=[300])
    parts = runner.source.training(300, 0), runner.source.outside_test()
    assert [Preprocessor.of(part).d_token for part in parts] == [study.facts.d_token] * 2 == [41, 41]


def test_a_sequence_keeps_fewer_and_a_note_on_many_columns_stays_short():
    cells, layout = columns(*[[2] * 40] * 7)
    preprocessor = Preprocessor.fit(cells.reshape(40, 2, 7), replace(layout, seq_len=2, lists=True))
    assert preprocessor.d_token == 7 * 32
    assert preprocessor.note.count("8 of the 40 in column") == preprocessor.note.count("(20.0% of the tokens)") == 5
    assert preprocessor.note.endswith("some in 2 more; a sequence's column keeps its 32 commonest")


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_inputs_are_standardised_indicators_whatever_the_numbering(is_shared):
    rng = np.random.default_rng(0)
    cells = np.dstack([rng.integers(0, 4, (50, 3)), rng.normal(size=(50, 3))])
    cells[rng.random(cells.shape) < 0.1] = np.nan
    cells[:, -1, 1] = 1
    preprocessor = Preprocessor.fit(cells, Layout(3, 2, levels={0: tuple("abcde")}), is_shared=is_shared)
    assert PADDING not in preprocessor.indicators
    numbers = np.where(np.isnan(cells[..., 1:]), preprocessor.fill, cells[..., 1:])
    plain = np.dstack([numbers, cells[..., :1] == np.arange(4), np.isnan(cells)])
    scaling = Scaling.fit(plain, is_shared)
    plain[..., 1] = 0  # the other layout does not know "a"
    cells[..., 0] = np.where(cells[..., 0] == 0, -1, 4 - cells[..., 0])
    x = preprocessor(cells, Layout(3, 2, levels={0: tuple("zdcb")}))
    np.testing.assert_allclose(x, scaling(plain), atol=1e-12)


def test_many_rows_are_predicted_in_little_memory():
    class First:
        nnz, heads_used, note, encoders = 1, 0, "", ()

        def decision_function(self, x):
            return (x[:, 0, 0] > 0).astype(float)

    cells, layout = columns([2] * 1500)
    model, many = Model(First(), Preprocessor.fit(cells, layout)), np.tile(cells, (20, 1, 1))
    tracemalloc.start()
    each, peak = model.probabilities(Samples(layout, many)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(each[:, 1], many.ravel() == 0)
    assert peak < 100e6  # all inputs take 720 MB


def test_the_command_and_the_estimator_say_once_what_is_merged():
    X, y = rare_shops()
    X.assign(y=y).to_csv("t.csv", index=False)
    note = "50 of the 90 in column 'shop' (20.0% of the rows)"
    done = hardmax("fit", "t.csv", "--out", "model", "--max-nonzeros", 10)
    assert done.stderr.count("rare categories") == " ".join(done.stderr.split()).count(note) == 1
    assert len(Model.load(Path("model")).layout.levels[0]) == 40
    with warnings.catch_warnings(record=True, action="always") as caught:
        SparseEncoderClassifier(max_nonzeros=10, random_state=0).fit(X, y)
    assert sum(note in str(one.message) for one in caught) == 1


def test_a_study_says_it_once_and_so_does_its_report():
    X, y = rare_shops()
    X.assign(y=y).to_csv("t.csv", index=False)
    search = {"trials": 1, "folds": 1, "open_sizes": False}
    config = write_config(task={"kind": "file", "path": "t.csv"}, sizes=[100], search=search, seeds=1, baselines=[])
    done = hardmax("run", config, "--out", "study")
    for text in (done.stdout + done.stderr, hardmax("report", "study").stdout, Path("study/report.html").read_text()):
        assert " ".join(text.split()).count("On the 200 rows outside the test part, the encoder treats rare") == 1
