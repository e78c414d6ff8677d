"""The additive model: log-odds that add up a shrunken effect of each input, and of pairs of inputs.

Where many effects are weak or rows are few, no single term gains its complexity penalty in `grow`'s search, but all of
them together do. Several classes are fitted jointly, on the same terms.
"""

from pipeline.learners._additive._fitting import AdditiveModel, fit_additive
from pipeline.learners._additive._regression import deviance

__all__ = ["AdditiveModel", "deviance", "fit_additive"]
