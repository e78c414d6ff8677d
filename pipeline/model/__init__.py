"""Private. A whole model of a user's data: the preparation of its inputs, its encoders and its classes."""

from pipeline.model._model import Model
from pipeline.model._preparation import MOST_LEVELS, Preparation

__all__ = ["MOST_LEVELS", "Model", "Preparation"]
