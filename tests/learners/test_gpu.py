"""Every learner on a real card. Without one these are skipped."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from language import reviews, save_model
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline import SparseEncoderClassifier
from pipeline.core import NO_SIZES, VARIANTS, Dataset, Setting, Sizes
from pipeline.learners import Bert, CharCnn, Dense, Gradient, Grow
from pipeline.pretrained import Embedder, Embedding
from pipeline.tasks._formulas import FormulaTask

needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SIZES = Sizes(n_heads=8, n_copies=1, n_layers=2, max_nonzeros=256, d_ff=16)


class Computed(TorchDispatchMode):
    """Counts the numbers that operators compute on one type of device. To allocate, copy or view is not to compute."""

    def __init__(self, device_type):
        super().__init__()
        self.device_type, self.count = device_type, 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result, name = operator(*args, **kwargs or {}), operator.overloadpacket.__name__
        computes = not operator.is_view and not any(word in name for word in ("copy", "clone", "empty", "zeros"))
        if computes and isinstance(result, torch.Tensor) and result.device.type == self.device_type:
            self.count += result.numel()
        return result


@contextmanager
def computing_on(device_type, least):
    with Computed(device_type) as computed:
        yield
    assert computed.count >= least, f"{computed.count} numbers were computed on {device_type}"


def test_work_on_the_host_and_copies_do_not_count_as_the_cards():
    x = torch.ones(100)
    with pytest.raises(AssertionError, match=r"^0 numbers"), computing_on("meta", 1):
        (x + x).to("meta").view(10, 10)
    with computing_on("meta", 100):
        x.to("meta").sin()


@needs_a_card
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
    with computing_on("cuda", 100 * training.x.size):
        fit = learner.fit(training, sizes, 0, device="cuda")
    again = learner.fit(training, sizes, 0, device="cuda")
    f = fit.decision_function(unseen.x)
    assert fit.nnz <= sizes.max_nonzeros
    assert np.sqrt(np.mean((f.clip(0, 1) - unseen.posterior) ** 2)) < unseen.posterior.std() / 2
    np.testing.assert_array_equal(f, again.decision_function(unseen.x))


@needs_a_card
@pytest.mark.parametrize("trainer", ["grow", "gradient"])
def test_an_estimator_fitted_on_the_card_predicts_on_the_cpu(trainer):
    X = np.random.default_rng(0).uniform(-1, 1, (11_000, 4, 2))
    y = X[:, 0, 0] * X[:, 2, 1] > 0
    with computing_on("cuda", 10 * X.size):
        model = SparseEncoderClassifier(trainer=trainer, device="cuda", random_state=0).fit(X[1000:], y[1000:])
    assert model.encoder_.values.device.type == "cpu"
    assert model.score(X[:1000], y[:1000]) > 0.85


@needs_a_card
@pytest.mark.parametrize("kind", ["char_cnn", "bert"])
def test_a_network_of_texts_learns_and_repeats(kind, tmp_path):
    texts, moods = reviews(900, n_classes=3)
    data = Dataset(texts, np.unique(moods, return_inverse=True)[1].astype(float), n_classes=3)
    if kind == "bert":
        learner = Bert(model=save_model(tmp_path), learning_rate=0.01, epochs=8)
    else:
        learner = CharCnn(characters=150, batch_size=16)
    training = data.take(np.arange(700))
    with computing_on("cuda", 1000 * learner.epochs * len(training)):
        fit = learner.fit(training, NO_SIZES, 0, device="cuda")
    f, again = (one.decision_function(texts[700:]) for one in (fit, learner.fit(training, NO_SIZES, 0, device="cuda")))
    assert np.mean(f.argmax(axis=1) == data.y[700:]) > 0.8
    np.testing.assert_array_equal(f, again)


@needs_a_card
@pytest.mark.parametrize("states", ["contextual", "static"])
def test_texts_have_the_same_states_as_on_the_cpu(states, tmp_path):
    embedder, (texts, _) = Embedder.of(Embedding(model=save_model(tmp_path), states=states, d=4), "key"), reviews()
    wanted = embedder(texts, "cpu")
    with computing_on("cuda", wanted.size):
        found = embedder(texts, "cuda")
    np.testing.assert_allclose(found, wanted, atol=1e-4)
