"""Private. A whole model of a user's data: the preparation of its inputs, its encoders and its classes."""

from pipeline.model._model import Model
from pipeline.model._preprocessor import MOST_LEVELS, Preprocessor

__all__ = ["MOST_LEVELS", "Model", "Preprocessor"]
