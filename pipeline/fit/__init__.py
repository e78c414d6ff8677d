"""Private. Learners: from a data set and five sizes to a classifier.

A new learner is one file that follows `Learner`, and one member of `LearnerConfig`.
"""

from typing import Annotated

from pydantic import Field

from pipeline.fit._classifier import Classifier, Learner, Milestone, Monitor, with_two_tokens
from pipeline.fit._gradient import Gradient
from pipeline.fit._grow import Grow

LearnerConfig = Annotated[Grow | Gradient, Field(discriminator="kind")]

__all__ = ["Classifier", "Gradient", "Grow", "Learner", "LearnerConfig", "Milestone", "Monitor", "with_two_tokens"]
