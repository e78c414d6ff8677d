"""Every learner on a real card. Without one these are skipped."""

import numpy as np
import pytest
import torch
from language import reviews, save_model

from pipeline import SparseEncoderClassifier
from pipeline.core import NO_SIZES, VARIANTS, Dataset, Setting, Sizes
from pipeline.learners import Bert, CharCnn, Dense, Gradient, Grow
from pipeline.pretrained import Embedder, Embedding
from pipeline.tasks._formulas import FormulaTask

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SIZES = Sizes(n_heads=8, n_copies=1, n_layers=2, max_nonzeros=256, d_ff=16)


@pytest.mark.parametrize(
    ("learner", "n_samples", "sizes"),
    [
        pytest.param(Grow(), 20_000, Sizes(32, 2, 4, 256, 64), id="grow"),
        pytest.param(Gradient(), 4000, SIZES, id="gradient"),
        pytest.param(Dense(), 4000, SIZES._replace(n_heads=2), id="dense"),
        pytest.param(
            Dense().with_setting(Setting(NO_SIZES, variant=VARIANTS["standard"])),
            4000,
            SIZES._replace(n_heads=2),
            id="standard",
        ),
    ],
)
def test_a_learner_uses_the_card_learns_and_repeats(learner, n_samples, sizes):
    source = FormulaTask(kind="cross").open(0)
    training, unseen = source.training(n_samples, 0), source.validation(0)
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    fit, again = (learner.fit(training, sizes, 0, device="cuda") for _ in range(2))
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
    f = fit.decision_function(unseen.x)
    assert fit.nnz <= sizes.max_nonzeros
    assert np.sqrt(np.mean((f.clip(0, 1) - unseen.posterior) ** 2)) < unseen.posterior.std() / 2
    np.testing.assert_array_equal(f, again.decision_function(unseen.x))


@pytest.mark.parametrize("trainer", ["grow", "gradient"])
def test_an_estimator_fitted_on_the_card_predicts_on_the_cpu(trainer):
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 4, 2))
    y = X[:, 0, 0] * X[:, 2, 1] > 0
    model = SparseEncoderClassifier(trainer=trainer, device="cuda", random_state=0).fit(X[:2000], y[:2000])
    assert model.encoder_.values.device.type == "cpu"
    assert model.score(X[2000:], y[2000:]) > 0.85


@pytest.mark.parametrize("kind", ["char_cnn", "bert"])
def test_a_network_of_texts_learns_and_repeats(kind, tmp_path):
    texts, moods = reviews(900, n_classes=3)
    data = Dataset(texts, np.unique(moods, return_inverse=True)[1].astype(float), n_classes=3)
    if kind == "bert":
        learner = Bert(model=save_model(tmp_path), learning_rate=0.01, epochs=8)
    else:
        learner = CharCnn(characters=150, batch_size=16)
    fits = (learner.fit(data.take(np.arange(700)), NO_SIZES, 0, device="cuda") for _ in range(2))
    f, again = (fit.decision_function(texts[700:]) for fit in fits)
    assert np.mean(f.argmax(axis=1) == data.y[700:]) > 0.8
    np.testing.assert_array_equal(f, again)


@pytest.mark.parametrize("states", ["contextual", "static"])
def test_texts_have_the_same_states_as_on_the_cpu(states, tmp_path):
    embedder, (texts, _) = Embedder.of(Embedding(model=save_model(tmp_path), states=states, d=4), "key"), reviews()
    np.testing.assert_allclose(embedder(texts, "cuda"), embedder(texts, "cpu"), atol=1e-4)
