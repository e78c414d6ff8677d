"""Private. Pretrained language models. PyTorch and the optional `transformers` are imported when one is loaded."""

from pipeline.pretrained._embedding import MAX_SEGMENTS, Embedder, Embedding, GivenEmbedding, Progress, States
from pipeline.pretrained._halves import Halves, halves
from pipeline.pretrained._loading import ModelName, anchored, resolved

__all__ = [
    "MAX_SEGMENTS",
    "Embedder",
    "Embedding",
    "GivenEmbedding",
    "Halves",
    "ModelName",
    "Progress",
    "States",
    "anchored",
    "halves",
    "resolved",
]
