import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from safetensors import safe_open

from pipeline import SparseEncoder
from pipeline.encoder import Architecture, SparseWeights

UNCHECKED = {"format_version": 1, "checksum": None}


@pytest.fixture
def path():
    entries = {("W_1", (0, 0, 0)): 1.0, ("W_1", (0, 0, 1)): 2.0, ("b", ()): 0.5}
    SparseEncoder(SparseWeights.from_entries(Architecture(2, 1, 1, 1, 7, 1), entries)).save("model.safetensors")
    return Path("model.safetensors")


def rewrite(path, tensors=(), header=()):
    with safe_open(path, "numpy") as file:
        metadata = {"hardmax": json.dumps(json.loads(file.metadata()["hardmax"]) | dict(header))}
    safetensors.numpy.save_file(safetensors.numpy.load_file(path) | dict(tensors), path, metadata)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, header={"format_version": 5})
    with pytest.raises(ValueError, match=r"format version 5.*upgrade"):
        SparseEncoder.load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-5]),
        lambda path: path.write_bytes(b""),
        lambda path: safetensors.numpy.save_file({"other": np.zeros(1)}, path),
        lambda path: rewrite(path, {"values": np.ones(3)}),
        lambda path: rewrite(path, header={"classes": ["b", "a"]}),
        lambda path: rewrite(path, {"values": np.ones(2)}, UNCHECKED),
        lambda path: rewrite(path, {"indices.W_1": np.array([[0, 0, 0], [0, 0, 7]])}, UNCHECKED),
        lambda path: rewrite(path, {"indices.W_1": np.array([[0, 0, 0], [0, 0, 0]])}, UNCHECKED),
    ],
)
def test_a_damaged_file_is_refused(path, damage):
    assert SparseEncoder.load(path).nnz == 3
    damage(path)
    with pytest.raises(ValueError, match="damaged or is not a hardmax model"):
        SparseEncoder.load(path)
