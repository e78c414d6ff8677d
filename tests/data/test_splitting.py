import pickle

import numpy as np
import pytest
from scipy import stats

from pipeline.core import InputError
from pipeline.data import TableSource, error_interval, n_independent, split
from pipeline.data._splitting import _stratified_order, set_aside
from pipeline.files import FLAGS, Layout, Samples


def numbered(labels, groups=None):
    """Each sample's one cell is its row."""
    cells = np.arange(len(labels), dtype=float).reshape(-1, 1, 1)
    return Samples(Layout(1, 1), cells, np.array(labels), tuple("abcd"[: max(labels) + 1]), groups)


def parts(source, draw):
    data = source.training(10**6, draw), source.validation(draw), source.test()
    return [part.x.ravel().astype(int) for part in data]


def test_each_class_is_split_in_proportion():
    samples = numbered([0] * 200 + [1] * 95 + [2] * 5)
    training, test = split(samples, 0.2, 0, FLAGS)
    assert sorted([*training, *test]) == list(range(300))
    assert np.bincount(samples.labels[test]).tolist() == [40, 19, 1]
    assert set(split(samples, 0.2, 1, FLAGS)[1]) != set(test)


@pytest.mark.parametrize("share", [0.001, 0.999])
def test_any_share_leaves_a_test_row_and_each_class_to_train_on(share):
    samples = numbered([0] * 30 + [1] * 10)
    training, test = split(samples, share, 0, FLAGS)
    assert (set(samples.labels[training]), len(test) > 0) == ({0, 1}, True)


@pytest.mark.parametrize("purity", [1, 0.8, 0])
def test_groups_stay_whole_and_classes_in_proportion(purity):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), rng.integers(1, 20, 300))
    own, other = (rng.choice(3, size, p=[0.6, 0.3, 0.1]) for size in (300, len(groups)))
    samples = numbered(np.where(rng.random(len(groups)) < purity, own[groups], other), groups)
    source = TableSource(samples, "t.csv", 0)
    for draw in range(3):
        rows = parts(source, draw)
        assert sorted(np.concatenate(rows)) == list(range(len(groups)))
        assert sum(len(set(groups[part])) for part in rows) == 300
        assert [len(part) / len(groups) for part in rows] == pytest.approx([0.7, 0.1, 0.2], abs=0.01)
        for part in rows:
            shares = np.bincount(samples.labels[part]) / len(part)
            assert shares == pytest.approx(np.bincount(samples.labels) / len(groups), abs=0.04)
    assert set(parts(source, 0)[1]) != set(parts(source, 1)[1])


@pytest.mark.parametrize("seed", range(5))
def test_three_groups_of_each_class_give_each_part_every_class(seed):
    groups = np.repeat(np.arange(9), [5, 9, 40, 7, 7, 7, 2, 2, 30])
    samples = numbered(groups // 3, groups)
    assert [set(samples.labels[part]) for part in parts(TableSource(samples, "t.csv", seed), seed)] == [{0, 1, 2}] * 3


@pytest.mark.parametrize(
    ("labels", "groups", "message"),
    [
        ([0] * 50 + [1] * 9, None, "--label: class 'b' has only 9 rows, and a split needs at least 10"),
        ([0, 2] * 50 + [1] * 4, None, "--label: class 'b' has only 4 rows, and a split needs at least 5"),
        (
            [0] * 50 + [1] * 10,
            np.arange(60) // 10,
            "--group: class 'b' is in only 1 group, and a split needs at least 2",
        ),
    ],
)
def test_what_is_too_scarce_is_named(labels, groups, message):
    with pytest.raises(InputError, match=message):
        split(numbered(labels, groups), 0.2, 0, FLAGS)


@pytest.mark.parametrize("wrong", [0, 7, 50])
def test_the_interval_is_the_exact_binomial_one(wrong):
    assert error_interval(wrong / 50, 50) == pytest.approx(tuple(stats.binomtest(wrong, 50).proportion_ci()))


def test_the_interval_covers_where_whole_groups_fail():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), np.arange(1, 21))
    worth = n_independent(numbered([0] * len(groups), groups), np.arange(len(groups)))
    assert worth == pytest.approx(210**2 / 2870)
    errors = (rng.random((500, 20)) < 0.2)[:, groups].mean(axis=1)

    def coverage(n):
        return np.mean([low <= 0.2 <= high for low, high in (error_interval(error, n) for error in errors)])

    assert coverage(len(groups)) < 0.5 < 0.95 < coverage(worth)


@pytest.mark.parametrize("counts", [(50, 50), (30, 90, 10), (7, 0, 100)])
def test_the_order_of_rows_is_that_of_each_ones_rank_within_its_class(counts):
    """Stored studies rely on it, ties included."""
    strata, rng = np.random.default_rng(0).permutation(np.repeat(range(len(counts)), counts)), np.random.default_rng(1)
    share = np.empty(len(strata))
    for stratum in np.unique(strata):
        share[strata == stratum] = (rng.permutation(counts[stratum]) + 0.5) / counts[stratum]
    assert list(_stratified_order(strata, np.random.default_rng(1))) == list(np.argsort(share, kind="stable"))


def test_a_draw_is_split_once_and_the_split_does_not_travel(monkeypatch):
    source, calls = TableSource(numbered([0, 1] * 500), "a.csv", seed=0), []
    light, first = len(pickle.dumps(source)), parts(source, 3)
    monkeypatch.setattr("pipeline.data._table_source.set_aside", lambda *given: calls.append(1) or set_aside(*given))
    assert all(map(np.array_equal, parts(source, 3), first))
    assert (calls, len(pickle.dumps(source))) == ([], light)
    for draw in (*range(4, 40), 3):
        last = parts(source, draw)
    assert (len(calls), all(map(np.array_equal, last, first))) == (37, True)


def test_fewer_validation_rows_still_come_from_every_group_and_class():
    groups = np.arange(20_000) // 400
    source = TableSource(numbered([0, 1] * 10_000, groups), "a.csv", seed=0)
    for held_out in (lambda most: source.validation(0, most), lambda most: next(source.folds(50, 0, 1, most))[1]):
        whole, few = (held_out(most).x.ravel().astype(int) for most in (None, 200))
        assert (len(set(few)), set(few) < set(whole), set(groups[few])) == (200, True, set(groups[whole]))
        assert 0.35 < np.mean(few % 2) < 0.65
