"""Texts as tokens of numbers, against `transformers` run plainly."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from language import reviews, save_model
from sklearn.decomposition import PCA

from pipeline.core import InputError
from pipeline.model._reduction import Reduction
from pipeline.pretrained import Embedder, Embedding, Halves, halves
from pipeline.pretrained._batches import padded
from pipeline.pretrained._loading import kept_on, load

CUDA_IS_FULL = "CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has a total capacity of 79.19 GiB"
HOST_IS_FULL = "DefaultCPUAllocator: can't allocate memory: you tried to allocate 9437184 bytes"


def embedder(model, **keys):
    return Embedder.of(Embedding(model=model, d=4, **keys), "key")


def plainly(folder):
    return transformers.AutoTokenizer.from_pretrained(folder), transformers.AutoModel.from_pretrained(folder)


@torch.no_grad()
def test_a_segment_is_the_mean_of_its_tokens_whatever_else_is_in_the_batch(tiny_bert):
    (tokenizer, network), text = plainly(tiny_bert), "the soup was great"
    texts = np.array([*reviews(30)[0], text], object)
    states = network(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
    np.testing.assert_allclose(embedder(tiny_bert, l=3)(texts)[-1], states.view(3, 2, -1).mean(dim=1), atol=1e-5)
    words = network.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids(text.split())]
    np.testing.assert_array_equal(embedder(tiny_bert, l=4, states="static")(texts)[-1], words)
    np.testing.assert_array_equal(embedder(tiny_bert, l=8, states="static")(texts)[-1], words.repeat_interleave(2, 0))
    np.testing.assert_array_equal(embedder(tiny_bert, l=3, states="words")(texts)[-1], words[:3])
    padded = np.pad(words, [(0, 28), (0, 0)], constant_values=np.nan)
    np.testing.assert_array_equal(
        Embedder.of(Embedding(model=tiny_bert, states="words", d=8), "key")(texts)[-1], padded
    )


@pytest.mark.parametrize("states", ["contextual", "static"])
def test_any_text_has_states_and_a_long_one_those_of_its_start(tiny_bert, states):
    texts = np.array(["", " ", "好吃 🍜 مرحبا", "\ud800", "soup " * 10**6, "soup " * 70 + "bread"], object)
    found = embedder(tiny_bert, states=states)(texts)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found[4], found[5], atol=1e-6)
    assert not np.allclose(found[0], found[4])


def test_the_reduction_is_onto_the_principal_components(tiny_bert):
    reader = embedder(tiny_bert)
    training, others = (reader(reviews(50, seed=seed)[0]) for seed in (0, 1))
    wanted = PCA(4).fit(training.reshape(100, -1)).transform(others.reshape(100, -1)).reshape(50, 2, 4)
    np.testing.assert_allclose(Reduction.fit(training, reader)(others), wanted, atol=1e-3)
    assert not Reduction.fit(training[:1], reader)(others)[..., 1:].any()


@pytest.mark.parametrize(("family", "n_trained"), [("Bert", 2), ("Bert", 3), ("DistilBert", 1), ("Roberta", 2)])
@torch.no_grad()
def test_the_halves_of_a_model_give_its_first_state(family, n_trained):
    folder, texts = save_model(Path(family).absolute(), family), [*reviews(9)[0], ""]
    (tokenizer, network), cut = plainly(folder), halves(folder, n_trained, 128, "cpu")
    wanted = network(**tokenizer(texts, padding=True, return_tensors="pt")).last_hidden_state[:, 0]
    torch.testing.assert_close(cut.first_states(cut.last_layers(), cut.frozen_states(texts)), wanted)


@pytest.mark.parametrize(("device", "n_passes"), [("cpu", 4), ("cpu:0", 1)], ids=["on a CPU", "as on a GPU"])
@pytest.mark.parametrize("family", ["Bert", "DistilBert", "Roberta"])
def test_padding_changes_no_frozen_state_and_saves_passes(family, device, n_passes):
    folder, passes = save_model(Path(family).absolute(), family), []
    texts = ["soup was " * count + "fine" for count in np.random.default_rng(0).permutation(24)]
    (tokenizer, network), cut = plainly(folder), halves(folder, 1, 128, device)
    cut._lower.register_forward_hook(lambda *_: passes.append(1))
    alone = [network(**tokenizer(text, return_tensors="pt"), output_hidden_states=True) for text in texts]
    for _ in ("computed", "recalled"):
        torch.testing.assert_close(cut.frozen_states(texts), [one.hidden_states[-2][0] for one in alone])
        assert len(passes) == n_passes


@pytest.mark.parametrize(("device", "fixed"), [("cpu", slice(1, 2)), ("meta", slice(2))])
def test_a_text_is_padded_alike_in_any_batch(device, fixed):
    """Or a trial's rounding would depend on which trial had first computed the frozen states on its worker."""

    def shapes(lengths):
        batches = padded([[1] * length for length in lengths], 0, 200, device)
        return {lengths[place]: tokens.shape[fixed] for places, tokens, _ in batches for place in places}

    together = shapes(range(200, 0, -3))
    assert together == {length: shapes([length])[length] for length in range(200, 0, -3)}
    assert max(shape[-1] for shape in together.values()) == 200


def test_an_embedder_travels_without_its_model_and_loads_it_where_it_is_called(tiny_bert):
    reader, texts = embedder(tiny_bert), reviews(9)[0]
    wanted, sent = reader(texts), pickle.dumps(reader)
    kept_on.cache_clear()
    received = pickle.loads(sent)
    assert (len(sent) < 2000, kept_on.cache_info().misses) == (True, 0)
    for _ in range(2):
        np.testing.assert_array_equal(received(texts, device="cpu:0"), wanted)
    assert kept_on.cache_info().misses == 1


@pytest.mark.parametrize(
    ("failing", "error", "message"),
    [
        ("torch.nn.Module.to", torch.OutOfMemoryError(CUDA_IS_FULL), r"GPU memory \(.* 20.00 MiB\); .* resources.gpus"),
        ("torch.nn.Module.to", RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "GPU memory"),
        ("transformers.AutoModel.from_pretrained", MemoryError(), r"memory \(MemoryError\); name a smaller model"),
        ("torch.nn.Linear.forward", RuntimeError(HOST_IS_FULL), r"memory \(DefaultCPUAllocator"),
    ],
)
def test_a_lack_of_memory_is_called_that(tiny_bert, monkeypatch, failing, error, message):
    reader = embedder(tiny_bert)
    monkeypatch.setattr(failing, Mock(side_effect=error))
    for attempt in (lambda: halves(tiny_bert, 1, 9, "cuda"), lambda: reader(reviews(9)[0], "cuda")):
        with pytest.raises(InputError, match=f"ran out of {message}"):
            attempt()


def test_no_other_fault_of_the_machine_is_blamed_on_the_model(tiny_bert, monkeypatch):
    monkeypatch.setattr("torch.nn.Module.to", Mock(side_effect=RuntimeError("CUDA error: no kernel image")))
    with pytest.raises(RuntimeError, match="no kernel image"):
        halves(tiny_bert, 1, 9, "cuda")
    monkeypatch.setattr(Halves, "make_the_whole", Mock(side_effect=RuntimeError(HOST_IS_FULL)))
    with pytest.raises(InputError, match="ran out of memory"):
        halves(tiny_bert, 1, 9, "cuda")


def test_a_model_that_cannot_serve_is_refused(tiny_bert):
    Path("empty").mkdir()
    for file in Path(save_model("untokenised")).glob("token*"):
        file.unlink()
    config = Path(save_model("deeper"), "config.json")
    config.write_text(config.read_text().replace('"num_hidden_layers": 3', '"num_hidden_layers": 4'))
    for attempt, message in (
        (lambda: embedder("deeper"), "it lacks the weight encoder.layer.3"),
        (lambda: embedder("./nowhere"), "key: there is no folder ./nowhere"),
        (lambda: embedder("empty"), "key: empty cannot be loaded as a text encoder"),
        (lambda: embedder("untokenised"), "its tokenizer has no vocabulary"),
        (lambda: Embedder.of(Embedding(model=tiny_bert), "key"), "gives 24 numbers for a token, so d cannot be 32"),
        (lambda: embedder(tiny_bert).refuse_too_many(10**8), "more than the limit"),
        (lambda: halves(tiny_bert, 4, 128, "cpu"), "learner.layers: .* has only 3"),
        (lambda: halves(save_model("albert", "Albert"), 1, 128, "cpu"), "is not built like BERT"),
    ):
        with pytest.raises(InputError, match=message):
            attempt()


def test_without_transformers_the_message_is_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install '\.\[text\]'"):
        load("any/model", "key")


def test_a_model_that_was_downloaded_before_costs_no_request(tiny_bert):
    cached, commit = Path("home/hub/models--some--bert"), "0" * 40
    shutil.copytree(tiny_bert, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    program = """
import os, sys
sys.addaudithook(lambda event, arguments: event in ("socket.getaddrinfo", "socket.connect") and os._exit(3))
from pipeline.pretrained import Embedder, Embedding
Embedder.of(Embedding(model="some/bert", d=4), "key")
"""
    online = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "DO_NOT_TRACK"))}
    assert subprocess.run([sys.executable, "-c", program], env=online | {"HF_HOME": "home"}).returncode == 0
