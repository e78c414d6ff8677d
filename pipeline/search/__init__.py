"""Private. Runs a study: Optuna chooses, a cluster trains, and a journal remembers."""

from pipeline.search._importance import importances
from pipeline.search._scheduler import Progress
from pipeline.search._search import Search

__all__ = ["Progress", "Search", "importances"]
