"""Private. Learners: from a data set and five sizes to a classifier.

A new learner is one file that follows `Learner`, and one member of `LearnerConfig`.
"""

from typing import Annotated

from pydantic import Field

from pipeline.learners._classifier import (
    Classifier,
    EncoderClassifier,
    Learner,
    Milestone,
    Monitor,
    follow,
    with_two_tokens,
)
from pipeline.learners._dense import Dense
from pipeline.learners._gradient import Gradient
from pipeline.learners._grow import Grow
from pipeline.learners._several import OneAgainstRest, likeliest, probabilities
from pipeline.learners._spline import MAX_SPLINE_INPUTS, MAX_SPLINE_SIZE, Spline
from pipeline.learners._text import Bert, CharCnn, TextLearner, Tfidf

LearnerConfig = Annotated[Grow | Gradient | Dense | Spline | TextLearner, Field(discriminator="kind")]

__all__ = [
    "MAX_SPLINE_INPUTS",
    "MAX_SPLINE_SIZE",
    "Bert",
    "CharCnn",
    "Classifier",
    "Dense",
    "EncoderClassifier",
    "Gradient",
    "Grow",
    "Learner",
    "LearnerConfig",
    "Milestone",
    "Monitor",
    "OneAgainstRest",
    "Spline",
    "TextLearner",
    "Tfidf",
    "follow",
    "likeliest",
    "probabilities",
    "with_two_tokens",
]
