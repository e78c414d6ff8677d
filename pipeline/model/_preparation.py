"""Estimators that were pickled by releases 0.4.0 and 0.5.0 name these classes."""

from pipeline.model._preprocessor import Indicator
from pipeline.model._preprocessor import Preprocessor as Preparation

__all__ = ["Indicator", "Preparation"]
