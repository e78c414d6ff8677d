"""Private. Learners: from a data set and five sizes to a classifier.

A new learner is one file that follows `Learner`, and one member of `LearnerConfig`.
"""

from typing import Annotated

from pydantic import Field

from pipeline.fit._classifier import Classifier, EncoderClassifier, Learner, Milestone, Monitor, follow, with_two_tokens
from pipeline.fit._dense import Dense
from pipeline.fit._gradient import Gradient
from pipeline.fit._grow import Grow
from pipeline.fit._several import OneAgainstRest, likeliest, probabilities
from pipeline.fit._spline import MAX_SPLINE_INPUTS, MAX_SPLINE_SIZE, Spline
from pipeline.fit._text import Bert, CharCnn, TextLearner, Tfidf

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
