"""The model file: safetensors, with a versioned JSON header. docs/formats.md describes it."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from pipeline.core import InputError
from pipeline.encoder._architecture import Architecture
from pipeline.encoder._weights import SparseWeights

FORMAT_VERSION = 4
_PICKLES = (b"\x80\x02c", b"\x80\x03c", b"\x80\x04\x95", b"\x80\x05\x95")  # how each protocol begins an object
_PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib"}  # a compressed one begins otherwise


class Stored(NamedTuple):
    """Encoders, and whatever else their model needs."""

    encoders: tuple[SparseWeights, ...]
    tensors: dict[str, np.ndarray]
    header: dict[str, Any]

    def serialize(self) -> bytes:
        tensors = dict(self.tensors)
        header = {"format_version": FORMAT_VERSION, "n_encoders": len(self.encoders), **self.header}
        for prefix, weights in zip(_prefixes(len(self.encoders)), self.encoders, strict=True):
            header[f"{prefix}architecture"] = asdict(weights.architecture)
            tensors[f"{prefix}values"] = weights.values
            tensors |= {f"{prefix}indices.{name}": rows for name, rows in weights.indices.items()}
        tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
        # One key, because safetensors writes several in no fixed order.
        metadata = {"hardmax": json.dumps(header | {"checksum": _checksum(tensors, header)})}
        return safetensors.numpy.save(tensors, metadata)


@contextmanager
def opened(path: Path) -> Iterator[Stored]:
    """If the caller cannot make sense of the contents, the file is damaged."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["hardmax"])
            if (version := header["format_version"]) > FORMAT_VERSION:
                reason = f"has format version {version}, and this release reads up to {FORMAT_VERSION}"
                raise InputError(f"{path} {reason}; upgrade hardmax")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("checksum", None) != (_checksum(tensors, header) if version != 1 else None):
            raise ValueError("the contents have changed")
        encoders = (_encoder(tensors, header, prefix) for prefix in _prefixes(header.get("n_encoders", 1)))
        yield Stored(tuple(encoders), tensors, header)
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        if _is_pickle(path):
            fix = 'load it in Python if you trust it, and call its save("model.safetensors")'
            raise InputError(f"{path} is a pickle, which can run code, and not a model file; {fix}") from error
        raise InputError(f"{path} is damaged or is not a hardmax model; restore it or train again") from error


def _is_pickle(path: Path) -> bool:
    start = np.fromfile(path, np.uint8, 10).tobytes()
    is_ours = start[8:] == b'{"'  # a model file has a JSON header after that header's length
    return not is_ours and (start.startswith(_PICKLES) or bool(_PICKLE_SUFFIXES.intersection(path.suffixes)))


def serialize(weights: SparseWeights) -> bytes:
    return Stored((weights,), {}, {}).serialize()


def deserialize(path: Path) -> SparseWeights:
    with opened(path) as stored:
        if len(stored.encoders) > 1:
            raise InputError(f"{path} has an encoder for each of {len(stored.encoders)} classes; use hardmax predict")
        return stored.encoders[0]


def _prefixes(n_encoders: int) -> list[str]:
    return [f"{place}." for place in range(n_encoders)] if n_encoders > 1 else [""]


def _checksum(tensors: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> int:
    shapes = [(name, tensors[name].dtype.str, tensors[name].shape) for name in sorted(tensors)]
    return zlib.crc32(json.dumps([header, shapes]).encode() + b"".join(tensors[name].tobytes() for name, *_ in shapes))


def _encoder(tensors: Mapping[str, np.ndarray], header: Mapping[str, Any], prefix: str) -> SparseWeights:
    architecture = Architecture(**header[f"{prefix}architecture"])
    indices = {name: tensors[f"{prefix}indices.{name}"] for name in architecture.shapes}
    return _checked(SparseWeights(architecture, indices, tensors[f"{prefix}values"]))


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
