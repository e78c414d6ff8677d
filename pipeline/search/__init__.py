"""Private. A study's trials: Optuna chooses them, an executor trains them, and a journal remembers them."""

import optuna

from pipeline.search._choosing import check_sampler, chooser
from pipeline.search._durations import Durations
from pipeline.search._importance import importances
from pipeline.search._replay import Replay, replay
from pipeline.search._sampling import History, any_untried
from pipeline.search._search import Search, worth_retrying

optuna.logging.set_verbosity(optuna.logging.ERROR)  # or it announces the study behind each choice

__all__ = [
    "Durations",
    "History",
    "Replay",
    "Search",
    "any_untried",
    "check_sampler",
    "chooser",
    "importances",
    "replay",
    "worth_retrying",
]
