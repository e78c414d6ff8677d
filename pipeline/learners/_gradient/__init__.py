"""`gradient`: mini-batch least squares from a random support, the control in which no structure is designed in.

`_learner` alternates `_rewiring` with `_descent`, in the rounds that `_schedule` lays out. `_candidates` samples
places for new weights, and `_wiring` knows which weights reach the output. docs/gradient.md describes the method.
"""

from pipeline.learners._gradient._learner import Gradient

__all__ = ["Gradient"]
