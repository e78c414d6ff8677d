"""Private. The findings as text, the same in the terminal and in the report. A table's first row is its header."""

from pipeline.wording import _phrases as phrases
from pipeline.wording._answer import Statement, answer
from pipeline.wording._classes import (
    assessment_tables,
    confusion_table,
    error_table,
    on_the_confusion,
    on_the_intervals,
    on_the_scores,
    on_the_test,
    on_the_trade_off,
    score_table,
    trade_off_table,
)
from pipeline.wording._conclusion import conclusion
from pipeline.wording._events import EventLines, time_left, trials_done
from pipeline.wording._idling import on_idling
from pipeline.wording._overview import on_a_threshold, overview
from pipeline.wording._remarks import as_good, on_the_front, on_the_walk, remarks
from pipeline.wording._tables import CAPS, comparison_table, contrast_table, slope_table, slopes_side_by_side
from pipeline.wording._terms import terms

__all__ = [
    "CAPS",
    "EventLines",
    "Statement",
    "answer",
    "as_good",
    "assessment_tables",
    "comparison_table",
    "conclusion",
    "confusion_table",
    "contrast_table",
    "error_table",
    "on_a_threshold",
    "on_idling",
    "on_the_confusion",
    "on_the_front",
    "on_the_intervals",
    "on_the_scores",
    "on_the_test",
    "on_the_trade_off",
    "on_the_walk",
    "overview",
    "phrases",
    "remarks",
    "score_table",
    "slope_table",
    "slopes_side_by_side",
    "terms",
    "time_left",
    "trade_off_table",
    "trials_done",
]
