"""`dense`: any variant of the encoder, from the paper's to the standard one. docs/variants.md describes it."""

from pipeline.learners._dense._learner import Dense

__all__ = ["Dense"]
