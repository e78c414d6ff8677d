"""Private. Sources of training, validation and test data, and how a user's rows are split among the three."""

from pipeline.data._source import HELD_AT, Facts, Source
from pipeline.data._splitting import cross_validation, split, split_at, split_in_folds
from pipeline.data._table_source import N_FOLDS, TEST_SHARE, TableSource, TextSource, describe
from pipeline.data._uncertainty import error_interval, n_independent

__all__ = [
    "HELD_AT",
    "N_FOLDS",
    "TEST_SHARE",
    "Facts",
    "Source",
    "TableSource",
    "TextSource",
    "cross_validation",
    "describe",
    "error_interval",
    "n_independent",
    "split",
    "split_at",
    "split_in_folds",
]
