"""The networks of texts and the embeddings on a device, for gpu.py.

Nothing is downloaded: the language models have the shapes of the default ones, and random weights. One core reads far
fewer texts than the device, so times are compared for each text.
"""

import string
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import numpy as np
import torch
from gpu_checks import agreement, at_most, repetition, with_gradient

from pipeline.core import NO_SIZES, Dataset
from pipeline.learners import Bert, CharCnn
from pipeline.learners._text._networks import Convolutions, LastLayers
from pipeline.pretrained import Embedder, Embedding
from pipeline.pretrained._batches import of_equal_length, padded

BERT = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072}
MINI_LM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
TOY = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
WORDS = [5 * letter for letter in string.ascii_lowercase[:16]]


def char_cnn(bench):
    toy = CharCnn(characters=123, filters=24, hidden=96, batch_size=16, epochs=3)
    learner = bench.size(CharCnn(epochs=1), toy)

    def network(device):
        return Convolutions(learner.characters, learner.filters, learner.hidden, 2)

    yield learning(bench, toy)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # with three digits, other units would be active
        yield same_passes(bench, learner, network)
    yield from fits(bench, learner, *bench.size((16_384, 64), (32, 16)))


def bert(bench):
    with saved_model(TOY) as folder:
        yield learning(bench, Bert(model=folder, tokens=32, epochs=2, learning_rate=0.01))
    with saved_model(bench.size(BERT, TOY)) as folder:
        learner = Bert(model=folder, epochs=1)
        yield same_passes(bench, learner, lambda device: LastLayers(learner.load(device), 2))
        yield from padding(bench, learner)
        yield from fits(bench, learner, bench.size(2048, 32), 16)


def embedding(bench):
    many, few = bench.size((8192, 64), (32, 8))
    texts = labelled(many).x
    with saved_model(shape := bench.size(MINI_LM, TOY)) as folder:
        for states in ("contextual", "static"):
            embedder = Embedder.of(Embedding(model=folder, states=states), "model")
            on_cpu = bench.run(embedder, texts[:few], "cpu")
            first, second = (bench.run(embedder, texts, bench.device) for _ in range(2))
            ours, theirs = (torch.from_numpy(run.result[:few]) for run in (first, on_cpu))
            rows = [
                bench.placement(second, "a batch", 1000 * shape["hidden_size"]),
                repetition("repeats", first.result, second.result),
                agreement("as on the CPU", [ours], [theirs], 1e-3),
                bench.speed("against one core", 1e3 * second.seconds / many, 1e3 * on_cpu.seconds / few, "ms a text"),
            ]
            yield from (row._replace(check=f"{states}: {row.check}") for row in rows)


def learning(bench, toy):
    """Of a small network, so that a rehearsal is the same fit."""
    unseen = labelled(64, seed=1)
    f = toy.fit(labelled(512), NO_SIZES, 0, bench.device).decision_function(unseen.x)
    return at_most("share of unseen texts in the wrong class", np.mean((f >= 0.5) != unseen.y), 0.1)


def same_passes(bench, learner, make_network):
    """Without dropout, which each device draws in its own way."""

    def both_passes(device):
        learner.warm_up(device)  # before the seed is set, as loading draws random numbers
        torch.manual_seed(0)
        network = make_network(device).eval().to(device)
        return with_gradient(network(labelled(4, seed=2).x), list(network.parameters()))

    theirs = both_passes("cpu")
    return agreement("logits and their gradient, as on the CPU", both_passes(bench.device), theirs, 0.01)


def fits(bench, learner, n_texts, n_on_cpu):
    """The device first fits one batch of other texts. bert's first fit is timed, which computes the frozen states."""
    training = labelled(n_texts)

    def fit(data, device):
        return bench.run(learner.fit, data, NO_SIZES, 0, device)

    fit(labelled(learner.batch_size, seed=3), bench.device)
    first, second = fit(training, bench.device), fit(training, bench.device)
    yield bench.placement(first, "the trained weights", first.result.nnz)
    yield repetition("repeats", *(run.result.decision_function(training.x[:64]) for run in (first, second)))
    learner.warm_up("cpu")
    on_cpu = fit(labelled(n_on_cpu), "cpu")
    yield bench.speed("against one core", 1e3 * first.seconds / n_texts, 1e3 * on_cpu.seconds / n_on_cpu, "ms a text")


def padding(bench, learner):
    """The frozen layers on one step's texts: against a pass for each length, and against a few of them alone."""
    cut, texts = learner.load(bench.device), list(labelled(learner.batch_size, seed=4).x)
    ids = cut._whole.token_ids(texts, learner.tokens)

    def seconds(batches):
        return min(bench.run(lambda: [cut._lower(*batch[1:]) for batch in batches]).seconds for _ in range(3))

    ours, theirs = list(padded(ids, 0, learner.tokens, bench.device)), list(of_equal_length(ids, bench.device))
    yield bench.speed(f"{len(ours)} padded pass against {len(theirs)} unpadded", seconds(ours), seconds(theirs))
    among_all, alone = cut._computed(texts), cut._computed(few := texts[:3])
    states = (torch.cat([found[text] for text in few]).numpy(force=True) for found in (among_all, alone))
    yield repetition("frozen states repeat in another batch", *states)


def labelled(n_texts, seed=0):
    """Two classes, each with half of the words. The median text has 55, about as many tokens as one of DBPedia."""
    rng, y = np.random.default_rng(seed), np.arange(n_texts) % 2
    lengths = rng.lognormal(np.log(55), 0.6, n_texts).astype(int) + 1
    texts = [" ".join(rng.choice(WORDS[label::2], length)) for label, length in zip(y, lengths, strict=True)]
    return Dataset(np.array(texts, object), y.astype(float))


@contextmanager
def saved_model(shape):
    import transformers  # late, so that without it the other paths still run

    transformers.logging.disable_progress_bar()
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    torch.manual_seed(0)
    with TemporaryDirectory() as folder:
        transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **shape)).save_pretrained(folder)
        transformers.BertTokenizer({word: place for place, word in enumerate(vocabulary)}).save_pretrained(folder)
        yield folder
