"""Private. Theorem 2 as code: an encoder that approximates a known composition, with no training."""

from pipeline.proof._approximation import Approximation, approximate

__all__ = ["Approximation", "approximate"]
