"""Private. Learners: from a data set and five sizes to a classifier.

A new learner is one file that follows `Learner`, and one member of `LearnerConfig`.
"""

from pipeline.fit._classifier import Classifier, Learner
from pipeline.fit._grow import Grow

LearnerConfig = Grow

__all__ = ["Classifier", "Grow", "Learner", "LearnerConfig"]
