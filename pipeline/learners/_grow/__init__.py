"""`grow`: the proof run as an algorithm. docs/grow.md describes the method and what each size limits.

It searches for stages of hinge products that fit by least squares, then compiles them into encoder weights.
"""

from pipeline.learners._grow._learner import Grow

__all__ = ["Grow"]
