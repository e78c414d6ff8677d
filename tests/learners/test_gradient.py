import subprocess
import sys
from random import Random

import numpy as np
import pytest
import torch
from support import fit_within

from pipeline.core import Dataset, Sizes
from pipeline.encoder import Architecture, Block, SparseWeights, serialize
from pipeline.encoder.reference import dense_forward
from pipeline.learners import Gradient
from pipeline.learners._gradient._candidates import sample_candidates
from pipeline.learners._gradient._rewiring import filled, rewired
from pipeline.learners._gradient._schedule import rounds
from pipeline.learners._gradient._wiring import BIAS, connected

SIZES = Sizes(n_heads=4, n_copies=1, n_layers=2, max_nonzeros=60, d_ff=8)
SHAPE = Architecture.of(SIZES._replace(n_layers=3), Block(seq_len=3, d_token=2))
BRIEF = Gradient(steps=6, batch_size=32)


def product_task(n_samples, seed=0):
    """A product across two tokens, which no linear model and no feedforward alone can follow."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n_samples, 3, 2))
    m = 0.5 + 0.5 * x[:, 0, 1] * x[:, 2, 0]
    return Dataset(x, (rng.random(n_samples) < m).astype(float), m)


def root_l2(classifier, data):
    return np.sqrt(np.mean((classifier.decision_function(data.x) - data.posterior) ** 2))


def dense_output(entries, x):
    dense = SparseWeights.from_entries(SHAPE, entries).to_dense()
    return dense_forward({name: torch.tensor(array) for name, array in dense.items()}, x)


def curve(learner, data, sizes):
    milestones = []
    learner.fit(data, sizes, 0, monitor=lambda milestone: milestones.append(milestone) is None)
    return milestones


@pytest.mark.parametrize("seed", range(5))
def test_a_random_support_is_connected_to_the_output(seed):
    support = filled(SHAPE, {BIAS: 0.0}, 80, Random(seed))
    dense = SparseWeights.from_entries(SHAPE, dict.fromkeys(support, 0.1)).to_dense()
    # With positive weights and inputs no unit is off and no score is zero.
    weights = {name: torch.tensor(array, requires_grad=True) for name, array in dense.items()}
    dense_forward(weights, torch.tensor(abs(product_task(50).x))).sum().backward()
    idle = [(name, index) for name, index in support if weights[name].grad[index] == 0]
    assert len(support) == 80
    assert connected(SHAPE, support) == list(support)
    # The graph does not tell positions apart, and a one-hot is zero at all but one.
    assert len(idle) < 0.3 * len(support)


def test_loose_ends_are_trimmed_back_to_the_paths():
    x, a, c = 0, 6, 8
    path = [("W_1", (0, 0, x)), ("b_1", (0, 0)), ("W_2", (0, a, 0)), ("w", (1, a))]
    unread = [("W_1", (0, 1, x)), ("W_2", (0, c, 1))]
    keyless = [("W_Q", (1, 1, 0, x)), ("W_V", (1, 1, a, x)), ("w", (0, SHAPE.d_v + a))]
    read_too_early = [("W_1", (0, 0, a))]
    assert connected(SHAPE, [*unread, *path, *keyless, *read_too_early]) == path


@pytest.mark.parametrize("seed", range(5))
def test_candidates_with_closed_gates_change_nothing(seed):
    rng, x = Random(seed), torch.tensor(product_task(50).x)
    support = filled(SHAPE, {BIAS: 0.5}, 60, rng)
    candidates = sample_candidates(SHAPE, support, 400, rng)
    scaffolds = {coordinate: value for scaffold in candidates.values() for coordinate, value in scaffold.items()}
    assert {"W_Q", "W_K", "W_1", "b_1"} <= {name for name, _ in scaffolds}
    assert not scaffolds.keys() & candidates.keys()
    torch.testing.assert_close(dense_output(support | scaffolds, x), dense_output(support, x), rtol=0, atol=1e-14)


def test_rewiring_keeps_the_count_and_takes_the_steepest_gate():
    rng, wanted = Random(0), ("w", (2, 1))
    before = filled(SHAPE, {BIAS: 0.5}, 80, rng)
    before.pop(wanted, None)
    after = rewired(SHAPE, before, 0.1, lambda pool: {coordinate: coordinate == wanted for coordinate in pool}, rng)
    assert wanted in after
    assert len(connected(SHAPE, after)) == len(after) == len(before)


@pytest.mark.parametrize("budget", [1, 2, 5, 60])
def test_the_budget_is_met_exactly_at_every_milestone(budget):
    milestones = curve(BRIEF, product_task(100), SIZES._replace(max_nonzeros=budget))
    assert [milestone.classifier.nnz for milestone in milestones] == [budget] * BRIEF.steps
    assert milestones[-1].classifier.note.startswith("constant classifier") == (budget == 1)


def test_a_budget_above_the_number_of_weights_is_harmless():
    assert 50 < BRIEF.fit(product_task(100), Sizes(1, 1, 1, 10**9, 2), 0).nnz < 200


def test_a_stream_too_wide_for_any_dense_matrix_is_no_obstacle():
    assert BRIEF.fit(product_task(100), Sizes(10**4, 100, 5, 60, 10**6), 0).nnz == 60


@pytest.mark.parametrize("steps", [27, 100, 1080, 54321])
def test_there_are_27_evenly_spaced_milestones(steps):
    stops = [round_.stop for round_ in rounds(steps, penalty=1) if round_.is_milestone]
    np.testing.assert_allclose(stops, np.linspace(0, steps, 28)[1:], rtol=0, atol=0.99)


def test_the_seed_alone_decides_the_model():
    data = product_task(100)
    first, again, other = (serialize(BRIEF.fit(data, SIZES, seed).weights) for seed in (0, 0, 1))
    assert first == again == serialize(curve(BRIEF, data, SIZES)[-1].classifier.weights) != other


def test_a_monitor_sees_the_training_error_and_can_stop_the_fit():
    data, seen = product_task(100), []
    stopped = BRIEF.fit(data, SIZES, 0, monitor=lambda milestone: seen.append(milestone) or milestone.step < 3)
    assert [(milestone.step, milestone.n_steps) for milestone in seen] == [(1, 6), (2, 6), (3, 6)]
    assert stopped is seen[-1].classifier
    assert seen[-1].train_mse == pytest.approx(np.mean((stopped.decision_function(data.x) - data.y) ** 2), rel=1e-4)


def test_a_product_across_tokens_is_learnt():
    held_out = product_task(2000, seed=1)
    assert root_l2(Gradient(steps=540).fit(product_task(4000), SIZES, 0), held_out) < 0.4 * held_out.posterior.std()


def test_without_the_penalty_noise_is_fitted_more_closely():
    learners = (Gradient(steps=162, batch_size=64, penalty=penalty) for penalty in (0, 1))
    plain, penalised = (curve(learner, product_task(100), SIZES)[-1] for learner in learners)
    assert plain.train_mse < 0.9 * penalised.train_mse


def test_swapping_inputs_weakens_those_that_do_not_matter(monkeypatch):
    def idle_slope():
        x = torch.tensor(product_task(2000, seed=1).x, requires_grad=True)
        f = Gradient(steps=540, batch_size=128).fit(product_task(1000), SIZES, 0).encoder(x)
        by_input = torch.autograd.grad(f.sum(), x)[0].square().mean(0)
        return float(1 - (by_input[0, 1] + by_input[2, 0]) / by_input.sum())

    with_swaps = idle_slope()
    monkeypatch.setattr("pipeline.learners._gradient._schedule._RELEVANCE", 0)
    assert with_swaps < 0.5 * idle_slope()


def test_batches_of_one_row_still_learn():
    x = np.linspace(-1, 1, 200).reshape(-1, 1, 1)
    y = (x[:, 0, 0] > 0).astype(float)
    classifier = Gradient(steps=270, batch_size=1).fit(Dataset(x, y), Sizes(1, 1, 1, 4, 1), 0)
    assert np.mean((classifier.decision_function(x) >= 0.5) == y) > 0.9


@pytest.mark.parametrize("learning_rate", [0.04, 30])
def test_a_deep_narrow_stack_stays_tame_beyond_its_training_inputs(learning_rate):
    learner = Gradient(steps=108, batch_size=32, learning_rate=learning_rate)
    classifier = learner.fit(product_task(200), Sizes(2, 1, 108, 300, 4), 0)
    assert classifier.nnz == 300
    assert abs(classifier.decision_function(2 * product_task(2000, seed=1).x)).max() < 20
    assert ("lowered" in classifier.note) == (learning_rate > 1)


def test_however_deep_the_stack_three_layers_of_heads_read_what_was_computed():
    shape = Architecture.of(Sizes(2, 1, 108, 1000, 4), block := Block(3, 2))
    support = filled(shape, {BIAS: 0.0}, 1000, Random(0))
    attention = [index for name, index in support if name in ("W_Q", "W_K", "W_V")]
    assert len({index[0] for index in attention}) > 30
    assert len({index[0] for index in attention if index[-1] >= block.a}) == 3


def test_a_fit_that_never_recovers_gives_the_constant_and_says_so():
    data = product_task(100)
    classifier = BRIEF.fit(Dataset(1e30 * data.x, data.y), SIZES, 0)
    assert classifier.note.startswith("constant classifier: every round diverged")
    np.testing.assert_allclose(classifier.decision_function(data.x), data.y.mean())


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0], [1] * 20])
def test_sizes_are_chosen_for_a_few_rows_of_one_token(labels):
    y = np.array(labels, dtype=float)
    x = np.linspace(-1, 1, len(y)).reshape(-1, 1, 1)
    classifier = fit_within(Gradient(steps=108), Dataset(x, y), {"n_layers": 1}, 0)
    assert classifier.weights.architecture.n_layers == 1
    np.testing.assert_array_equal(classifier.decision_function(x) >= 0.5, y)


def test_two_relevant_inputs_are_found_among_a_thousand():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 1, 1000))
    y = (x[:, 0, 7] > x[:, 0, 900]).astype(float)
    learner = Gradient(steps=108, batch_size=64)
    classifier = fit_within(learner, Dataset(x[:400], y[:400]), {"max_nonzeros": 20}, 0)
    assert np.mean((classifier.decision_function(x[400:]) >= 0.5) == y[400:]) > 0.85


def test_naming_the_learner_does_not_load_pytorch():
    code = "import sys; from pipeline.learners import Gradient; Gradient(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
