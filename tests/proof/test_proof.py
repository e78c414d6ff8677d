"""Theorem 2's encoder, run on the engine. With -s, the first test prints the table of docs/proof.md."""

import math

import numpy as np
import pytest
from pydantic import TypeAdapter

from pipeline import SparseEncoder
from pipeline.baselines import fit_baseline, obstacle
from pipeline.core import Dataset, InputError, Sizes
from pipeline.proof import approximate
from pipeline.splines import FALL, RISE, Composition, Factor, compile_weights, footprint
from pipeline.tasks import Task
from pipeline.theory import Input, Node

SHAPE = (3, 2)
INPUTS = U, V, W = Input(0, 0), Input(2, 1), Input(1, 0)
X = np.random.default_rng(0).uniform(-1.2, 1.2, (2000, *SHAPE)).clip(-1, 1)  # errors peak on the cube's faces
X[:300, *V], X[:300, *W] = -U(X[:300]), 0  # and on the kinks


def kink(p, *arguments):
    """Smoothness p and no more, where the arguments sum to 0. That suffices for the sup error, though not for L2.

    Every grid of an odd number of cells meets that plane alike, so the error's constant does not vary with h.
    """

    def function(*x):
        t = np.mean(x, axis=0)
        return np.sign(t) * abs(t) ** p if p % 2 == 0 else 2 * abs(t) ** p - 1

    return Node(function, p, arguments)


def run(weights, x=X):
    return SparseEncoder(weights)(x).numpy(force=True)


def sup_error(target, built):
    """The peaks are narrow, so the worst points are searched around, ever more closely."""
    encoder, rng, x = SparseEncoder(built.weights), np.random.default_rng(1), X
    for radius in (0.1, 0.03, 0.01, 0.003):
        errors = abs(encoder(x).numpy(force=True) - target(x))
        worst = x[errors.argsort()[-20:]]
        x = np.concatenate([worst, (worst.repeat(25, axis=0) + rng.normal(0, radius, (500, *SHAPE))).clip(-1, 1)])
    return abs(encoder(x).numpy(force=True) - target(x)).max()


def slope(sizes, errors):
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0]


PAIRS = [(1, 1), (1.5, 1), (2, 1), (3, 1), (1, 2), (2, 2), (2.5, 2), (3, 2), (1, 3), (2, 3), (3, 3)]
TARGETS = {f"({p}, {K})": kink(p, *INPUTS[:K]) for p, K in PAIRS} | {
    "(2, 2) of (1, 2) and (3, 2)": kink(2, kink(1, U, V), kink(3, V, W)),
    "(1.5, 2) of (2, 2) and (3, 2)": kink(1.5, kink(2, U, W), kink(3, V, U)),
    "(3, 1) of (1.5, 1) of (2, 1)": kink(3, kink(1.5, kink(2, V))),
    "(3, 2) of (1, 2) of (2, 2)": kink(3, kink(1, kink(2, U, V), W), V),
}
CELLS = {1: [31, 63, 127], 2: [15, 27, 47], 3: [7, 11, 19]}


@pytest.mark.parametrize("name", TARGETS)
def test_the_sup_error_falls_like_h_to_the_minus_p_over_K(name):
    """An axis of c cells has c + q basis functions. So h is c^K only in the limit, and its slope is a little steep."""
    target = TARGETS[name]
    p, K = min(target.constraint.pairs, key=lambda pair: pair[0] / pair[1])
    cells = np.array(CELLS[K])
    heads = ((cells + math.floor(p)) ** K).tolist()
    built = [approximate(target, *SHAPE, h) for h in heads]
    errors = [sup_error(target, one) for one in built]
    in_h, in_cells = slope(heads, errors), slope(cells**K, errors)
    figures = f"{-p / K:.2f} | {in_h:.2f} | {in_cells:.2f} | {heads[0]:,} to {heads[-1]:,} | {errors[-1]:.1e}"
    print(f"\n| {name} | {figures} | {built[-1].weights.nnz:,} | {built[-1].weights.nnz / heads[-1]:.1f} |")
    assert in_cells == pytest.approx(-p / K, rel=0.1)
    assert in_h < -0.9 * p / K


def test_a_smoother_function_under_the_same_label_converges_faster():
    """So the slopes above are those of the functions, not of the splines' degree."""
    sine, heads = Node(lambda x: np.sin(3 * x), 1, (U,)), [32, 64, 128]
    assert slope(heads, [sup_error(sine, approximate(sine, *SHAPE, h)) for h in heads]) < -1.8


@pytest.mark.parametrize("target", [*TARGETS.values(), kink(2, kink(3, U), kink(1, U, V), W)], ids=[*TARGETS, "mixed"])
def test_the_sizes_are_within_those_of_theorem_2(target):
    for n in (1, 10, 250, 64_000):
        budget = target.constraint.approximation_sizes(n, n_copies=len(target.nodes()))
        built = approximate(target, *SHAPE, budget.n_heads)
        shape = built.weights.architecture
        n_copies = shape.d_v // (sum(SHAPE) + 4)
        assert Sizes(shape.n_heads, n_copies, shape.n_layers, built.weights.nnz, shape.d_ff).within(built.sizes)
        assert built.sizes.within(budget)
    assert not built.note


def test_a_spline_is_reproduced_with_shared_nodes_and_a_lone_token():
    inner = Node(lambda x: 2 * x.clip(min=0) ** 3 - 1, 3, (Input(0, 1),))
    target = Node(lambda u, v, x: u * v * x, 1, (inner, inner, Input(0, 0)))
    built = approximate(target, 1, 2, 27)
    assert built.sizes.n_copies == 2
    assert run(built.weights, X[:, :2]) == pytest.approx(target(X), abs=1e-10)


def test_an_inner_spline_that_overshoots_is_kept_in_the_box():
    steep = Node(lambda x: np.tanh(30 * x), 3, (U,))
    assert abs(run(approximate(steep, *SHAPE, 12).weights)).max() > 1.1
    passed_on = run(approximate(Node(lambda x: x, 1, (steep,)), *SHAPE, 12).weights)
    assert abs(passed_on).max() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("p", "K", "h"), [(10, 1, 100), (5, 2, 1600)])
def test_high_degrees_keep_their_digits(p, K, h):
    sine = Node(lambda *x: np.sin(x[0] + x[-1] / 2), p, INPUTS[:K])
    assert sup_error(sine, approximate(sine, *SHAPE, h)) < 1e-9


def test_limits(monkeypatch):
    monkeypatch.setattr("pipeline.proof._approximation._MOST_PER_ARGUMENT", 20)
    assert "ignores some" in approximate(kink(1, U, V, W), *SHAPE, 7).note
    capped = approximate(kink(1, U), *SHAPE, 10**9)
    assert capped.sizes.n_heads < 20
    assert "at most 20" in capped.note
    with pytest.raises(InputError, match=r"no input \[2, 1\]"):
        approximate(kink(1, V), 3, 1, 8)
    with pytest.raises(InputError, match="at least 1"):
        approximate(kink(1, U), *SHAPE, 0)


def test_the_compiler_raises_hinges_to_a_power_with_no_further_heads():
    rise, fall = Factor(0, RISE, -0.3, power=3), Factor(5, FALL, 0.4, power=3)
    line, outer = Factor(2), Factor(6, FALL, 0.5, power=2)
    inner = {(): 0.1, (rise,): 0.5, (rise, fall): -0.4, (line, fall): 0.3, (rise, fall, line): 0.2}
    stages = {6: inner, 7: {(): 0.2, (outer,): 2.0, (line, outer): -1.0}}
    model = Composition(*SHAPE, stages)
    sizes = footprint(model)
    weights = compile_weights(model, sizes)
    r, f, x = (U(X) + 0.3).clip(min=0) ** 3, (0.4 - V(X)).clip(min=0) ** 3, W(X)
    g = 0.1 + 0.5 * r - 0.4 * r * f + 0.3 * x * f + 0.2 * r * f * x
    assert run(weights) == pytest.approx(0.2 + (2 - x) * (0.5 - g).clip(min=0) ** 2, abs=1e-11)
    assert (weights.nnz, sizes.n_heads) == (sizes.max_nonzeros, 4)


@pytest.mark.parametrize("config", [{"kind": "rough", "p": 2, "draws": 2}, {"kind": "two_level", "draws": 2}])
def test_the_baseline_has_the_h_of_theorem_1_and_ignores_the_labels(config):
    task = TypeAdapter(Task).validate_python(config | {"l": 3})
    facts, errors = task.open(0).facts, []
    assert obstacle("proof", task, facts) is None
    for n in (250, 64_000):
        blank = Dataset(np.zeros((n, *SHAPE)), np.zeros(n))
        fit = fit_baseline("proof", task, facts, blank, blank, replicate=1)
        assert fit.heads_used == task.constraint.prescribe(n).n_heads - 1  # the constant needs no head
        errors.append(np.mean((fit.decision_function(X) - task.hierarchy(n, 1)(X)) ** 2) ** 0.5)
    assert errors[1] < errors[0] / 2
    assert errors[1] < np.mean((fit.decision_function(X) - task.hierarchy(n, 0)(X)) ** 2) ** 0.5 / 2


def test_the_baseline_needs_a_composition():
    task = TypeAdapter(Task).validate_python({"kind": "friedman"})
    assert "as a composition" in obstacle("proof", task, task.open(0).facts)
