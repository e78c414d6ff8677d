"""Finding pooled terms, in batched PyTorch. `grow` takes them as further inputs. docs/pooling.md has the method."""

from pipeline.learners._pooled._edits import penalty as penalty_of
from pipeline.learners._pooled._ridge import PLACEHOLDER, LogOdds, fit_ridge, has_few_rows, suits_a_ridge
from pipeline.learners._pooled._screening import Screening
from pipeline.learners._pooled._search import find_terms
from pipeline.learners._pooled._series import pooled_values

__all__ = [
    "PLACEHOLDER",
    "LogOdds",
    "Screening",
    "find_terms",
    "fit_ridge",
    "has_few_rows",
    "penalty_of",
    "pooled_values",
    "suits_a_ridge",
]
