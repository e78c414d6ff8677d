from copy import copy
from dataclasses import replace
from statistics import fmean
from typing import Self

import numpy as np

from pipeline.core import Texts
from pipeline.data._table_source import TableSource
from pipeline.files import Samples
from pipeline.pretrained import Embedder, Embedding, States


class TextSource(TableSource):
    """Its x are the texts themselves, until it is given their states for an encoder."""

    def __init__(
        self, samples: Samples, file_name: str, seed: int, test: tuple[str, int] | None, embedding: Embedding
    ) -> None:
        super().__init__(samples, file_name, seed, test)
        length = round(fmean(map(len, self.texts)), 1)
        self.facts = replace(self.facts, seq_len=embedding.seq_len, d_token=embedding.d_token, text_length=length)

    @property
    def texts(self) -> Texts:
        assert self._samples.texts is not None
        return self._samples.texts

    def embedded(self, embedder: Embedder, states: States) -> Self:
        source = copy(self)
        source.embedder, source._samples = embedder, replace(self._samples, cells=states, texts=None)
        return source

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        return super()._inputs(rows) if self.embedder else self.texts[rows]
