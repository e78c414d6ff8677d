"""Private. Learners: from a data set and five sizes to a classifier.

A new learner is one subclass of `Learner`, and one member of `LearnerConfig`.
"""

from typing import Annotated

from pydantic import Field

from pipeline.learners._base import PROGRESS, Cost, Learner, Milestone, Monitor, Workload
from pipeline.learners._classifier import (
    Classifier,
    EncoderClassifier,
    OneAgainstRest,
    likeliest,
    probabilities,
    with_two_tokens,
)
from pipeline.learners._dense import Dense
from pipeline.learners._gpu_use import GpuUse, GpuWork
from pipeline.learners._gradient import Gradient
from pipeline.learners._grow import Grow
from pipeline.learners._python import PythonLearner
from pipeline.learners._spline import MAX_SPLINE_SIZE, Spline, spline_obstacle
from pipeline.learners._text import Bert, CharCnn, Tfidf

LearnerConfig = Annotated[
    Grow | Gradient | Dense | Spline | Tfidf | CharCnn | Bert | PythonLearner, Field(discriminator="kind")
]

TRAINERS: dict[str, Learner] = {"grow": Grow(), "gradient": Gradient()}
"""Those that `hardmax fit` and the estimator offer."""

__all__ = [
    "MAX_SPLINE_SIZE",
    "PROGRESS",
    "TRAINERS",
    "Bert",
    "CharCnn",
    "Classifier",
    "Cost",
    "Dense",
    "EncoderClassifier",
    "GpuUse",
    "GpuWork",
    "Gradient",
    "Grow",
    "Learner",
    "LearnerConfig",
    "Milestone",
    "Monitor",
    "OneAgainstRest",
    "PythonLearner",
    "Spline",
    "Tfidf",
    "Workload",
    "likeliest",
    "probabilities",
    "spline_obstacle",
    "with_two_tokens",
]
