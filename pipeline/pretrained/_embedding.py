"""A text as l vectors of a pretrained model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from jaxtyping import Float
from pydantic import BeforeValidator, Field, model_validator

from pipeline.core import InputError, Texts
from pipeline.pretrained._batches import of_equal_length
from pipeline.pretrained._loading import PROBE, ModelName, Pretrained, kept_on, needing_memory, resolved
from pipeline.schema import Count, Schema

States = Float[np.ndarray, "sample seq width"]

Progress = Callable[[int, int], None]
"""Is told how many texts are done, of how many."""

MAX_SEGMENTS = 64, 64  # l and d, whose product is the most that a file's sample may have
MAX_STATES = 4 * 10**9  # numbers, of four bytes each


def _unseen(n_done: int, n_texts: int) -> None:
    pass


class Embedding(Schema):
    model: ModelName = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face name or a folder. `embedding: NAME` is short for this key."""
    states: Literal["contextual", "static", "words"] = "contextual"
    """The last layer's states, or the word embeddings without [CLS] and its like. `words` is those with a token for
    each word.
    """
    seq_len: Annotated[Count, Field(le=MAX_SEGMENTS[0])] = Field(2, alias="l")
    """A text is averaged over so many equal runs of its tokens, at most 64. With `states: words` it is the number of
    words that are read, which is 32 unless you set it.
    """
    d_token: Annotated[Count, Field(le=MAX_SEGMENTS[1])] = Field(32, alias="d")
    """The principal components that are kept, at most 64."""
    tokens: Annotated[Count, Field(ge=8)] = 128
    """How much of a text's start is read, within the model's own limit."""

    @model_validator(mode="before")
    @classmethod
    def _words_need_more_tokens(cls, keys: Any) -> Any:
        is_open = isinstance(keys, dict) and keys.get("states") == "words" and not keys.keys() & {"l", "seq_len"}
        return keys | {"l": 32} if is_open else keys

    def __str__(self) -> str:
        what = "contextual states" if self.states == "contextual" else "static word embeddings"
        layout = ", a token for each word" * (self.states == "words")
        return f"{what} of {self.model}, as {self.seq_len} x {self.d_token} numbers{layout}"


GivenEmbedding = Annotated[
    Embedding, BeforeValidator(lambda given: {"model": given} if isinstance(given, str) else given)
]
"""A name alone is its model."""


@dataclass(frozen=True)
class Embedder:
    """It holds no weights, so it is cheap to send: a process loads the model when it first calls one.

    The states of one fixed sentence show whether that model is the one that was trained on.
    """

    embedding: Embedding
    probe: Float[np.ndarray, "seq width"]
    key: str  # the option that names the model

    @classmethod
    def of(cls, embedding: Embedding, key: str) -> "Embedder":
        probe = _states(kept_on("cpu", embedding.model, key), embedding, np.array([PROBE], object), "cpu")[0]
        if embedding.d_token > probe.shape[1]:
            raise InputError(
                f"{key}: {embedding.model} gives {probe.shape[1]} numbers for a token, so d cannot be "
                f"{embedding.d_token}; lower d"
            )
        return cls(embedding, probe, key)

    def agrees_with(self, probe: np.ndarray) -> bool:
        tolerance = 1e-3 * np.nanmax(abs(probe))
        return probe.shape == self.probe.shape and np.allclose(probe, self.probe, atol=tolerance, equal_nan=True)

    def refuse_too_many(self, n_texts: int) -> None:
        if n_texts * self.probe.size > MAX_STATES:
            raise InputError(
                f"{self.key}: the states of {n_texts:,} texts are more than the limit of {MAX_STATES:,} numbers; "
                "lower l, choose a narrower model, or use a sample of the rows"
            )

    def __call__(self, texts: Texts, device: str = "cpu", on_progress: Progress = _unseen) -> States:
        """The device "auto" is the GPU if there is one."""
        self.refuse_too_many(len(texts))
        name, key, device = self.embedding.model, self.key, resolved(device)
        with needing_memory(name, key):
            model = kept_on(device, name, key)
            if not self.agrees_with(_states(model, self.embedding, np.array([PROBE], object), device)[0]):
                raise InputError(f"{key}: {name} is not the model that was trained on; name that one, or fit again")
            return _states(model, self.embedding, texts, device, on_progress)


def _states(
    model: Pretrained, embedding: Embedding, texts: Texts, device: str, on_progress: Progress = _unseen
) -> States:
    """The mean over each of l equal runs of a text's tokens. In a short text, a token serves several runs.

    For "words" they are the first l tokens themselves, and NaN past a text's end.
    """
    import torch

    is_static, words = embedding.states != "contextual", model.network.get_input_embeddings()
    ids = model.token_ids(texts, embedding.tokens, with_marks=not is_static)
    states = np.zeros((len(texts), embedding.seq_len, words.embedding_dim if is_static else model.width), np.float32)
    if embedding.states == "words":
        ids, states[:] = [row[: embedding.seq_len] for row in ids], np.nan
    n_done = ids.count([])
    with torch.no_grad():
        for places, tokens in of_equal_length(ids, device):
            vectors = words(tokens) if is_static else model.network(tokens).last_hidden_state
            if embedding.states != "words":
                vectors = torch.adaptive_avg_pool1d(vectors.mT, embedding.seq_len).mT
            states[places, : vectors.shape[1]] = vectors.numpy(force=True)
            on_progress(n_done := n_done + len(places), len(texts))
    return states
