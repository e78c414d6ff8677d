"""Compositions written in a config, on uniform inputs and on the rows of a table."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import write_table

from pipeline.core import InputError
from pipeline.study import StudyFolder, load_config, prepare

THREE_LEVELS = """
kind: mean
p: 4
of:
  - &inner {p: 1, of: [[0, 0]]}
  - kind: product
    p: 3
    of: [*inner, {p: 2, of: [[1, 1], [3, 0]]}, {kind: sine, p: 2, of: [[2, 0], [2, 1]]}]
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(Path("t.csv"), 1000)


def config(tree, keys="kind: composition", *overrides):
    return load_config("quick", [f"task={{{keys}}}", f"task.tree={tree}", "sizes=[50]", *overrides])


def on_table(tree, *overrides):
    return config(tree, "kind: semi_synthetic, path: t.csv", *overrides)


def uniform(rows):
    return np.random.default_rng(0).uniform(-1, 1, (rows, 4, 2))


def test_pairs_inputs_and_values_follow_from_the_tree():
    task, x = config(THREE_LEVELS).task, uniform(3000)
    root = task.hierarchy(100, 0)
    inner, pair, _, _, _ = root.nodes()  # the alias is one function
    assert task.constraint == task.tree.constraint
    assert (task.constraint.pairs, task.constraint.n_functions) == (((1, 1), (2, 2), (3, 3), (4, 2)), 5)
    assert sorted(task.active_inputs) == [(0, 0), (1, 1), (2, 0), (2, 1), (3, 0)]
    product = inner(x) * pair(x) * np.sin(np.pi * (x[:, 2, 0] + x[:, 2, 1]) / 2)
    np.testing.assert_allclose(root(x), 0.5 + (inner(x) + product) / 4)
    assert all(abs(node(x)).max() <= 1 for node in root.nodes())
    assert "level 3" in task.describe()
    assert task.formula().startswith(
        "m = (1 + g5)/2; g5 = mean(g1, g4) with p = 4; g4 = product(g1, g2, g3) with p = 3"
    )


def test_one_rough_component_is_the_rough_task():
    composed = config("{p: 1.5, of: [[0, 0], [3, 1]]}", "kind: composition, draws: 2").task
    rough, x = load_config("quick", ["task={kind: rough, p: 1.5, K: 2, draws: 2}"]).task, uniform(50)
    for replicate in (0, 1):
        np.testing.assert_array_equal(composed.hierarchy(9, replicate)(x), rough.hierarchy(9, replicate)(x))


def test_each_rough_component_and_each_draw_has_signs_of_its_own():
    tree = "{kind: mean, p: 2, of: [{p: 1, of: [[0, 0]]}, {p: 1, of: [[1, 0]]}]}"
    task, t = config(tree, "kind: composition, draws: 2").task, np.linspace(-1, 1, 99)
    curves = [node.function(t) for replicate in range(4) for node in task.hierarchy(9, replicate).arguments]
    assert len(np.unique(curves, axis=0)) == 4


@pytest.mark.parametrize(
    ("tree", "exact"),
    [
        (THREE_LEVELS, True),
        ("{p: 1, of: [{kind: mean, p: 2, of: [[0, 0], [1, 0]]}]}", True),
        ("{p: 1, of: [{kind: mean, p: 1, of: [[0, 0], [1, 0]]}]}", False),  # the slowest pair is only a label
        ("{kind: product, p: 2, of: [[0, 0], [1, 0]]}", False),
        ("{p: 1, of: [[0, 0], {p: 2, of: [[0, 0]]}]}", False),  # a function of one input, after all
        ("{p: 0.5, of: [[0, 0]]}", True),
        ("{p: 0.5, of: [{p: 1, of: [[0, 0]]}]}", False),
    ],
)
def test_exponents_are_compared_only_where_a_rough_component_sets_the_rate(tree, exact):
    assert config(tree).task.exact == exact


@pytest.mark.parametrize("make", [lambda: config(THREE_LEVELS), lambda: on_table("{p: 1, of: [width, depth]}")])
def test_a_folder_keeps_the_task_and_a_worker_gets_the_same_data(make):
    study, runner = prepare(make())
    folder = StudyFolder(Path("out"))
    with folder.claimed(study):
        Path("t.csv").unlink()
    assert folder.read_study() == study
    copy = pickle.loads(pickle.dumps(runner))
    np.testing.assert_array_equal(copy.source.training(50, 3).y, runner.source.training(50, 3).y)
    np.testing.assert_array_equal(copy.source.test().posterior, runner.source.test().posterior)
    assert (copy.source.facts, study.objective.measure) == (study.facts, "root_l2")


def doubling(levels, width):
    tree = "[0, 0]"
    for level in range(levels):
        tree = f"{{kind: mean, p: 1, of: [&a{level} {tree}{f', *a{level}' * (width - 1)}]}}"
    return tree


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("{of: [[0, 0]]}", "task.tree.p: missing"),
        ("{p: 1, of: []}", "task.tree: `of` is empty"),
        ("{p: 1, of: x}", "task.tree: `of` takes a list"),
        ("{p: 1, of: [0, 0]}", "task.tree.of: write each input as [token, column]"),
        ("{p: 1, of: [[0, 2]]}", "task: the input [0, 2] is outside l = 4 and d = 2"),
        ("{p: 1, of: [{p: 0, of: [[0, 0]]}]}", "task.tree.of.p: got 0; give more than 0"),
        ("{kind: prod, p: 1, of: [[0, 0]]}", "task.tree.kind: unknown value 'prod'; did you mean product?"),
        ("{p: 1, of: [[0, 0], [0, 0]]}", "the same argument twice"),
        ("{p: 1, of: [[0, 0], [0, 1], [1, 0], [1, 1]]}", "a rough component has 4 arguments; give at most 3"),
        ("&loop {p: 1, of: [*loop]}", "with its aliases written out it has over 100,000 values"),
        (doubling(13, 1), "nested more than 12 deep"),
        (doubling(3, 10), "more than 32 components"),
        (doubling(11, 10), "with its aliases written out it has over 100,000 values"),
        (doubling(1, 11), "a component has 11 arguments; give at most 10"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_trees_are_explained(tree, message):
    with pytest.raises(InputError, match=re.escape(message)):
        config(tree)


def test_the_deepest_tree_is_taken():
    assert config(doubling(12, 1)).task.posterior(x := uniform(5)) == pytest.approx((1 + x[:, 0, 0]) / 2)


def test_a_table_gives_the_rows_and_the_tree_gives_the_labels():
    study, runner = prepare(on_table("{p: 2, of: [depth]}", "task.draws=2", "sizes=[all]"))
    assert (study.sample_sizes, study.facts.active_inputs, study.config.task.scaled) == ([700], [[0, 1]], False)
    real = load_config("t.csv").task.open(study.config.seed)
    rough = load_config("quick", ["task={kind: rough, p: 2, draws: 2, l: 1, inputs: [[0, 1]]}"]).task
    low, high = np.quantile(pd.read_csv("t.csv")[["width", "depth"]], [0.01, 0.99], axis=0, method="nearest")
    source, residuals = runner.source.at(700, 1), []
    for part in (
        lambda s: s.training(700, 0),
        lambda s: s.validation(0),
        lambda s: s.validation(1),
        lambda s: s.test(),
    ):
        data = part(source)
        np.testing.assert_allclose(data.x, (2 * (part(real).x - low) / (high - low) - 1).clip(-1, 1), atol=1e-9)
        np.testing.assert_allclose(data.posterior, rough.hierarchy(700, 1)(data.x))
        residuals += [(data.y - data.posterior) ** 2 - data.posterior * (1 - data.posterior)]
    assert abs(np.concatenate(residuals).mean()) < 0.02


def test_rare_and_constant_columns():
    pd.read_csv("t.csv").assign(rare=np.arange(1000) // 997, flat=7).to_csv("t.csv", index=False)
    source = prepare(on_table("{p: 1, of: [rare]}", "task.label=sold"))[1].source
    x = np.concatenate([part.x for part in (source.training(700, 0), source.validation(0), source.test())])
    assert (np.sum(x[:, 0, 2] == 1), np.sum(x[:, 0, 2] == -1), abs(x[:, 0, 3]).max()) == (3, 997, 0)
    with pytest.raises(InputError, match=re.escape("column 'flat' of t.csv is constant")):
        prepare(on_table("{p: 1, of: [flat]}", "task.label=sold"))


def test_swapping_the_names_of_columns_makes_another_study():
    before = prepare(on_table("{p: 1, of: [depth]}"))[0].identity()
    table = Path("t.csv")
    table.write_text(table.read_text().replace("width,depth", "depth,width"))
    assert prepare(on_table("{p: 1, of: [depth]}"))[0].identity() != before


@pytest.mark.parametrize(
    ("leaf", "message"),
    [
        ("widht", "task.tree: t.csv has no column 'widht'; did you mean width?"),
        ("1", "task.tree: t.csv has no column '1'"),
        ("sold", "task.tree: 'sold' is the label of t.csv"),
        ("[0, 0]", "task.tree.of: a table's inputs are its columns"),
    ],
)
def test_bad_columns_are_explained(leaf, message):
    with pytest.raises(InputError, match=re.escape(message)):
        prepare(on_table(f"{{p: 1, of: [{leaf}]}}"))
