"""A language of a few words, and a BERT for it that is small enough to be built in a moment."""

import string
from pathlib import Path

import numpy as np

MOODS = {"bad": ["awful", "bland", "cold"], "good": ["great", "fresh", "tasty"], "mixed": ["fine", "usual", "plain"]}
FILLERS = ["the", "soup", "was", "and", "bread", "here", "we", "ate", "it", "today", "very", "place"]


def reviews(n_texts=200, n_classes=2, seed=0):
    """Texts, each with two words of its mood, and the moods."""
    rng, moods = np.random.default_rng(seed), np.resize(list(MOODS)[:n_classes], n_texts)
    words = ([*rng.choice(FILLERS, rng.integers(3, 7)), *rng.choice(MOODS[mood], 2)] for mood in moods)
    return np.array([" ".join(rng.permutation(some)) for some in words], object), moods


def write_reviews(path, n_texts=200, n_classes=2, seed=0):
    Path(path).write_text("".join(map("{}\t{}\n".format, *reviews(n_texts, n_classes, seed))))
    return Path(path)


def save_model(folder, family="Bert", seed=0):
    """Its weights are random, but each word has its own vector."""
    import torch
    import transformers

    marks = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words = [*marks, *FILLERS, *(word for some in MOODS.values() for word in some), *string.punctuation]
    sizes = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2, "max_position_embeddings": 66}
    sizes |= {"hidden_dim": 16} if family == "DistilBert" else {"intermediate_size": 16}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(words), pad_token_id=0, initializer_range=0.2, **sizes
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.BertTokenizer({word: place for place, word in enumerate(words)}).save_pretrained(folder)
    return str(folder)
