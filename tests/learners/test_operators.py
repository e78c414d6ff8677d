"""A fit repeats on a GPU only if each of its operators does. The CPU dispatches the same, so this needs no card."""

import numpy as np
import pytest
import torch
from dispatch import Operators
from language import reviews

from pipeline.core import NO_SIZES, VARIANTS, Dataset, InputError, Mode, Setting, Sizes
from pipeline.encoder.reference import hard_attention
from pipeline.learners import Bert, CharCnn, Dense, Gradient
from pipeline.model import fit_model
from pipeline.pretrained import Embedder, Embedding

SIZES = Sizes(n_heads=2, n_copies=1, n_layers=2, max_nonzeros=60, d_ff=4)


def numbers():
    x = np.random.default_rng(0).uniform(-1, 1, (40, 3, 2))
    return Dataset(x, (x[:, 0, 0] > 0).astype(float))


def texts():
    return Dataset(reviews(12)[0], np.arange(12.0) % 2)


def operators_of(learner, data, sizes):
    with Operators() as seen:
        learner.fit(data, sizes, 0).decision_function(data.x)
    return seen


def test_the_gradient_of_a_gather_is_found():
    with Operators() as seen:
        hard_attention(*torch.ones(3, 1, 1, 2, 2, requires_grad=True)).sum().backward()
    assert "scatter_add" in seen.unordered


@pytest.mark.parametrize("variant", ["paper", "sinusoidal-layernorm-projection", "standard"])
def test_dense_sums_in_a_fixed_order(variant):
    seen = operators_of(Dense(steps=2).with_setting(Setting(NO_SIZES, variant=VARIANTS[variant])), numbers(), SIZES)
    assert ({"threshold_backward", "_fused_adamw_"} <= seen.names, seen.unordered) == (True, set())


def test_gradient_sums_in_a_fixed_order():
    seen = operators_of(Gradient(steps=6, batch_size=8), numbers(), SIZES)
    assert ("lerp_" in seen.names, seen.unordered) == (True, set())


def test_char_cnn_sums_in_a_fixed_order_whatever_the_caller_has_told_cudnn():
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        seen = operators_of(CharCnn(characters=123, filters=4, hidden=4, epochs=1), texts(), NO_SIZES)
    assert ("convolution_backward" in seen.names, seen.unordered, seen.cudnn) == (True, set(), {(True, False)})


def test_bert_sums_in_a_fixed_order(tiny_bert):
    (learner := Bert(model=tiny_bert, epochs=1)).load()
    seen = operators_of(learner, texts(), NO_SIZES)
    assert ("_softmax_backward_data" in seen.names, seen.unordered) == (True, set())


def test_an_embedding_sums_in_a_fixed_order(tiny_bert):
    embedder = Embedder.of(Embedding(model=tiny_bert, d=4), "key")
    with Operators() as seen:
        embedder(texts().x)
    assert ("embedding" in seen.names, seen.unordered) == (True, set())


def test_a_fit_that_fills_its_card_says_so_with_the_fix(monkeypatch):
    def step(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of")

    monkeypatch.setattr("pipeline.learners._dense._network.Network.step", step)
    with pytest.raises(InputError, match=r"^a fit ran out of GPU memory \(.* 2.00 GiB\); lower .* resources.gpus$"):
        fit_model(numbers(), Dense(), SIZES, Mode.use_up, 0)
