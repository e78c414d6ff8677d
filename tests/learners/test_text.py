"""Section 4's three classifiers."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from language import reviews

from pipeline.core import NO_SIZES, Dataset
from pipeline.learners import Bert, CharCnn, Tfidf, likeliest, probabilities
from pipeline.learners._text._networks import ALPHABET, Convolutions, LastLayers, one_hot
from pipeline.learners._text._tfidf import Features, _worded, commonest
from pipeline.pretrained import _halves

SIGNS = np.array(["!" * 9, "?" * 9, "." * 9], object)
SMALL_CNN = {"characters": 123, "filters": 32, "hidden": 64, "batch_size": 16, "epochs": 10}


def labelled(n_texts, n_classes, seed=0):
    texts, moods = reviews(n_texts, n_classes, seed)
    return Dataset(texts, np.unique(moods, return_inverse=True)[1].astype(float), n_classes=n_classes)


@pytest.fixture(params=["tfidf", "char_cnn", "bert"])
def learner(request):
    if request.param == "bert":
        return Bert(model=request.getfixturevalue("tiny_bert"), learning_rate=0.01, epochs=5)
    return Tfidf() if request.param == "tfidf" else CharCnn(**SMALL_CNN)


def test_each_learns_three_classes(learner):
    training, unseen = labelled(400, 3), labelled(100, 3, seed=1)
    if isinstance(learner, CharCnn):  # to find the words among the others would take it thousands of steps
        training, unseen = (replace(data, x=data.x + " " + SIGNS[data.y.astype(int)]) for data in (training, unseen))
    f = learner.fit(training, NO_SIZES, 0).decision_function(unseen.x)
    np.testing.assert_allclose(f.sum(axis=1), 1, atol=1e-5)
    assert np.mean(likeliest(probabilities(f)) == unseen.y) > 0.8


def test_each_repeats_takes_any_text_and_keeps_a_place_for_an_unseen_class(learner):
    odd = np.array(["", "好吃 🍜 İ", "\ud800", "soup " * 10**5], object)
    data, state = Dataset(labelled(20, 2).x, labelled(20, 2).y * 2, n_classes=4), torch.get_rng_state()
    f, again = (learner.fit(data, NO_SIZES, 0).decision_function(odd) for _ in range(2))
    assert (f.shape, np.isfinite(f).all()) == ((4, 4), True)
    np.testing.assert_allclose(f, again, atol=1e-5)
    assert isinstance(learner, Bert) or torch.equal(state, torch.get_rng_state())


def test_a_monitor_sees_each_epoch_and_can_stop_the_fit():
    seen = []
    CharCnn(**SMALL_CNN).fit(
        labelled(40, 2), NO_SIZES, 0, monitor=lambda point: not seen.append(point) and not seen[2:]
    )
    assert [(point.step, point.n_steps) for point in seen] == [(3, 30), (6, 30), (9, 30)]


@pytest.mark.parametrize("n_features", [1, 7, 60, 400, 10**6])
def test_the_vocabulary_is_that_of_counting_every_n_gram(n_features):
    rng = np.random.default_rng(n_features)
    texts = [list(rng.choice(list("abcde"), rng.integers(12), p=[0.6, 0.2, 0.1, 0.05, 0.05])) for _ in range(200)]
    counts = Counter(tuple(text[i : i + n]) for text in texts for n in range(1, 6) for i in range(len(text) - n + 1))
    ranked = sorted(counts, key=lambda gram: (-counts[gram], len(gram), gram))
    assert commonest(texts, n_features, 5) == ranked[:n_features]


def test_the_features_are_equations_20_to_22():
    features = Features(np.array(["A b, a", "a c", "c"], object), n_features=3, longest=2)  # a, c and b
    found = features(np.array(["b a a unknown", ""], object)).toarray()
    np.testing.assert_allclose(found, [[2 / 3 * math.log(3 / 2), 0, 1 / 3 * math.log(3)], [0, 0, 0]], rtol=1e-6)


def test_words_keep_their_marks():
    assert _worded(["दिन दान, Cafe\u0301 好吃"]) == [["दिन", "दान", "café", "好", "吃"]]


def test_the_defaults_are_the_papers():
    cnn = CharCnn()
    layers = Counter(type(layer).__name__ for layer in Convolutions(cnn.characters, 8, 8, 5).layers)
    assert (len(set(ALPHABET)), layers["Conv1d"], layers["Linear"]) == (70, 6, 3)
    assert (Tfidf().features, Tfidf().longest) == (500_000, 5)
    assert tuple(dict(Bert()).values()) == ("bert", "google-bert/bert-base-uncased", 128, 2, 3, 32, 2e-5)


def test_characters_outside_the_alphabet_are_zeros():
    (coded,) = one_hot(np.array(["Bé 9"], object), 5, torch.device("cpu"))
    assert coded.T.nonzero().tolist() == [[0, 1], [2, ALPHABET.index(" ")], [3, ALPHABET.index("9")]]


def test_bert_trains_two_layers_of_a_copy_and_runs_the_others_once(tiny_bert, monkeypatch):
    learner, data, n_texts = Bert(model=tiny_bert, tokens=20, learning_rate=0.01), labelled(40, 2), []
    cut = learner.load()
    before = {name: weight.clone() for name, weight in cut.last_layers().state_dict().items()}
    cut._lower.register_forward_hook(lambda module, given, found: n_texts.append(len(given[0])))
    first, other = (learner.fit(data, NO_SIZES, seed).decision_function(data.x) for seed in (0, 1))
    assert (sum(n_texts), np.allclose(first, other)) == (40, False)
    torch.testing.assert_close(cut.last_layers().state_dict(), before)
    trained = {".".join(name.split(".")[:4]) for name, _ in LastLayers(cut, 2).named_parameters()}
    assert trained == {"layers.encoder.layer.0", "layers.encoder.layer.1", "output.weight"}

    monkeypatch.setattr(_halves, "_MOST_KEPT", 2000)
    forgetful = learner.model_copy(update={"tokens": 21})
    np.testing.assert_allclose(forgetful.fit(data, NO_SIZES, 0).decision_function(data.x), first, atol=1e-3)
    assert 0 < len(forgetful.load()._kept) < 40
