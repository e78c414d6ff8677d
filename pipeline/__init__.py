"""Sparse hard-attention Transformer encoders (Gurevych, Kohler and Sahin, 2021).

The names in `__all__` are the public API. Every submodule is private and may change in any release.
"""

import logging as _logging
from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from pipeline.core import InputError, StudyError, WorkerError
from pipeline.core import __version__ as __version__

if TYPE_CHECKING:
    from pipeline.engine import SparseEncoder
    from pipeline.estimator import SparseEncoderClassifier
    from pipeline.runner import run_study

__all__ = ["InputError", "SparseEncoder", "SparseEncoderClassifier", "StudyError", "WorkerError", "run_study"]

_logging.getLogger(__name__).addHandler(_logging.NullHandler())

_HOMES = {
    "SparseEncoder": "pipeline.engine",
    "SparseEncoderClassifier": "pipeline.estimator",
    "run_study": "pipeline.runner",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line answers without waiting for PyTorch.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
