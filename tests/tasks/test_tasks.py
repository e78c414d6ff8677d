import math

import numpy as np
import pytest
from support import tiny, write_table


def task(**keys):
    return tiny(task=keys)[0].config.task


def sign(q):
    return 1 if q * q * (math.sqrt(5) - 1) / 2 % 1 < 0.5 else -1


def series(p, u, v=None):
    """The definition, term by term."""
    if v is None:
        return sum(sign(k) * k ** -(p + 0.5) * math.cos(math.pi * k * u) for k in range(3, 257))
    return sum(
        (1 if j * k else 0.5**0.5) * sign(49 * j + k) * math.hypot(j, k) ** -(p + 1)
        * math.cos(math.pi * j * u) * math.cos(math.pi * k * v)
        for j in range(49)
        for k in range(49)
        if math.hypot(j, k) >= 3
    )  # fmt: skip


@pytest.mark.parametrize(
    ("p", "K", "amplitude", "bayes_risk"),
    [(1, 1, 0.9912, 0.338), (2, 1, 4.2105, 0.308), (1, 2, 0.7539, 0.397), (2, 2, 3.4825, 0.380)],
)
def test_rough_functions_follow_their_definition(p, K, amplitude, bayes_risk):
    rough = task(kind="rough", p=p, K=K)
    x = np.random.default_rng(0).uniform(-1, 1, (8, 4, 2))
    expected = [0.5 + amplitude * series(p, *[u[0, 0], u[-1, -1]][:K]) for u in (x + 1) / 2]
    np.testing.assert_allclose(rough.posterior(x), expected, atol=2e-4)
    source = rough.open(0)
    assert source.facts.bayes_risk == pytest.approx(bayes_risk, abs=0.002)
    assert abs(source.test().posterior - 0.5).max() == pytest.approx(0.45, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("cross", 1 / (1 + math.exp(-5 * 0.1 * -0.6))),
        ("additive", 0.5 + 0.2 * math.sin(0.1 * math.pi) + 0.15 * (0.8 - 1) + 0.07),
        ("friedman", 1 / (1 + math.exp(-(10 * math.sin(math.pi * 0.55 * 0.3) + 1.25 + 1 + 3.25 - 14.4) / 2.5))),
        ("nested", 0.5 + 0.45 * math.sin(2.5 * (-0.04 + 0.25 + 0.6 + 0.49 - 0.8))),
        (
            "two_level",
            0.5 + 0.2 * (U := series(1, 0.55) * 0.991 / 0.45) + (0.2 + 0.08 * U) * series(1, 0.9) * 0.991 / 0.45,
        ),
    ],
)
def test_formulas_at_one_point(kind, expected):
    x = np.array([[[0.1, -0.2], [0.3, -0.4], [0.5, -0.6], [0.7, -0.8]]])
    assert task(kind=kind).posterior(x) == pytest.approx([expected], abs=1e-5)


def test_labels_follow_the_posterior_and_every_draw_is_new():
    source = task(kind="nested").open(0)
    test = source.test()
    assert np.mean((test.posterior >= 0.5) != test.y) == pytest.approx(source.facts.bayes_risk, abs=0.005)
    parts = [source.training(50, 0), source.training(50, 1), source.training(60, 0), source.validation(0), test]
    firsts = np.concatenate([part.x[:, 0, 0] for part in parts])
    assert len(np.unique(firsts)) == len(firsts)
    np.testing.assert_array_equal(task(kind="nested").open(0).training(50, 1).x, parts[1].x)


def test_a_table_is_split_into_stratified_parts_that_share_no_row(tmp_path):
    source = tiny(task={"kind": "file", "path": write_table(tmp_path / "t.csv", 1000)}, sizes=["all"])[1].source
    trainings = []
    for draw in (0, 1):
        parts = [source.training(700, draw), source.validation(draw), source.test()]
        assert [len(part) for part in parts] == [700, 100, 200]
        assert len(np.unique(np.concatenate([part.x[:, 0, 0] for part in parts]))) == 1000
        share = np.concatenate([part.y for part in parts]).mean()
        for part in (*parts, source.training(30, draw)):
            assert abs(part.y.sum() - share * len(part)) < 1.5
        trainings.append(set(parts[0].x[:, 0, 0]))
    assert trainings[0] != trainings[1]
