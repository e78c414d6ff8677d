"""The model file: safetensors, with a versioned JSON header. docs/formats.md describes it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from pipeline.core import InputError, Scaling
from pipeline.encoder._architecture import Architecture
from pipeline.encoder._weights import SparseWeights

FORMAT_VERSION = 1


def serialize(weights: SparseWeights, scaling: Scaling | None = None, names: Mapping[str, Any] | None = None) -> bytes:
    """The file's bytes. A model of a table also keeps its scaling and its column and class names."""
    tensors = {"values": weights.values}
    tensors |= {f"indices.{name}": rows for name, rows in weights.indices.items()}
    if scaling:
        tensors |= {f"scaling.{name}": array for name, array in asdict(scaling).items()}
    header = {"format_version": FORMAT_VERSION, "architecture": asdict(weights.architecture), **(names or {})}
    return safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in tensors.items()},
        # One key, because safetensors writes several in no fixed order.
        metadata={"hardmax": json.dumps(header)},
    )


def deserialize(path: Path) -> SparseWeights:
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["hardmax"])
            if (version := header["format_version"]) <= FORMAT_VERSION:
                architecture = Architecture(**header["architecture"])
                indices = {name: file.get_tensor(f"indices.{name}") for name in architecture.shapes}
                return _checked(SparseWeights(architecture, indices, file.get_tensor("values")))
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or is not a hardmax model; restore it or train again") from error
    raise InputError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade hardmax"
    )


def _checked(weights: SparseWeights) -> SparseWeights:
    """The kernels do no bounds checks, so a file must not get a bad index past this point."""
    for name, shape in weights.architecture.shapes.items():
        rows = weights.indices[name]
        if rows.dtype != np.int64 or rows.shape[1:] != (len(shape),) or ((rows < 0) | (rows >= shape)).any():
            raise ValueError(f"the indices of {name} do not fit its shape")
    if weights.values.dtype.kind != "f" or weights.values.shape != (len(set(weights.coordinates())),):
        raise ValueError("values and indices differ in number")
    if len(weights.values) != sum(map(len, weights.indices.values())):
        raise ValueError("an index is repeated")
    return weights
