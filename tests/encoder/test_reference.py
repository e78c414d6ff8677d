"""The dense reference against cases worked out by hand from Section 2."""

import torch

from pipeline.encoder import Architecture
from pipeline.encoder.reference import dense_forward, encode, hard_attention


def test_encoding_repeats_token_one_position_and_work_slots():
    first, second = [7, 1, 1, 0, 0, 1, 0], [9, 1, 0, 1, 0, 1, 0]
    assert encode(torch.tensor([[[7.0], [9.0]]]), d_model=14).tolist() == [[first * 2, second * 2]]


def test_attention_multiplies_by_the_score_and_gives_a_tie_to_the_first():
    q, k, v = (torch.tensor(row).reshape(1, 1, 3, 1) for row in ([2.0, -1, 0], [1.0, 3, 3], [10.0, 20, 30]))
    assert hard_attention(q, k, v).flatten().tolist() == [6 * 20, -1 * 10, 0]


def test_a_layer_adds_attention_then_feedforward_and_all_positions_are_read():
    shapes = Architecture(seq_len=2, d_token=1, n_layers=1, n_heads=2, d_v=7, d_ff=1, d_k=1).shapes
    weights = {name: torch.zeros(shape) for name, shape in shapes.items()}
    weights["W_Q"][0, 1, 0, 0] = weights["W_K"][0, 1, 0, 0] = 1  # the second head scores x_i * x_j
    weights["W_V"][0, 1, 4, 0] = 1  # and writes x to its own slot a, column 11
    weights["W_1"][0, 0, 11], weights["b_1"][0, 0] = 1, -20
    weights["W_2"][0, 11, 0], weights["b_2"][0, 11] = 10, 1
    weights["w"][0, 11], weights["w"][1, 11], weights["b"] = 1, 2, torch.tensor(0.5)
    # x = (2, 3): attention gives 2*3*3 = 18 and 3*3*3 = 27; the feedforward makes them 19 and 27 + 70 + 1.
    assert dense_forward(weights, torch.tensor([[[2.0], [3.0]]])).item() == 19 + 2 * 98 + 0.5
