"""Private. A study's trials: Optuna chooses them, an executor trains them, and a journal remembers them."""

from pipeline.search._importance import importances
from pipeline.search._search import Search, worth_retrying

__all__ = ["Search", "importances", "worth_retrying"]
