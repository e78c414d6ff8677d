"""Private. The encoder of Section 2 as data: its shapes, its nonzero weights and their file format."""

from pipeline.encoder._architecture import Architecture, Block
from pipeline.encoder._storage import Stored, deserialize, opened, serialize
from pipeline.encoder._weights import Coordinate, SparseWeights

__all__ = ["Architecture", "Block", "Coordinate", "SparseWeights", "Stored", "deserialize", "opened", "serialize"]
