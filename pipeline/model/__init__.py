"""Private. A whole model: the preprocessing of its inputs, its classifier and its classes, and how one is fitted."""

from pipeline.model._cell_readers import CELL_READERS
from pipeline.model._decision import Decision
from pipeline.model._effects import ColumnEffect, Effects, PairEffect, Value
from pipeline.model._fitting import ModelMonitor, choose_device, fit_model
from pipeline.model._model import Model
from pipeline.model._preprocessor import PADDING, Preprocessor, UserDataset, classes_of
from pipeline.model._ranges import warn_of_ranges
from pipeline.model._weights import ClassWeights, class_weights, on_uneven_weights, weighted

__all__ = [
    "CELL_READERS",
    "PADDING",
    "ClassWeights",
    "ColumnEffect",
    "Decision",
    "Effects",
    "Model",
    "ModelMonitor",
    "PairEffect",
    "Preprocessor",
    "UserDataset",
    "Value",
    "choose_device",
    "class_weights",
    "classes_of",
    "fit_model",
    "on_uneven_weights",
    "warn_of_ranges",
    "weighted",
]
