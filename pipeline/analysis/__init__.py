"""Private. From a study's trials to its findings: the best setting against the theorem's, and the slopes."""

from pipeline.analysis._assessment import Assessment, assess
from pipeline.analysis._bands import Reading
from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._contrast import Contrast, contrast
from pipeline.analysis._learning_curve import LearningCurve
from pipeline.analysis._outcomes import Comparison, Outcome
from pipeline.analysis._plan import Plan, SizePlan, plan
from pipeline.analysis._slopes import Slope
from pipeline.analysis._summary import Summary, summarize
from pipeline.analysis._winner import winning_model, winning_trial
from pipeline.analysis._wording import (
    Statement,
    answer,
    assessment_tables,
    comparison_table,
    confusion_table,
    contrast_table,
    error_table,
    on_the_confusion,
    on_the_intervals,
    overview,
    phrases,
    remarks,
    slope_table,
    slopes_side_by_side,
)

__all__ = [
    "Assessment",
    "Comparison",
    "Contrast",
    "Interval",
    "LearningCurve",
    "Outcome",
    "Plan",
    "Reading",
    "SizePlan",
    "Slope",
    "Statement",
    "Summary",
    "answer",
    "assess",
    "assessment_tables",
    "comparison_table",
    "confusion_table",
    "contrast",
    "contrast_table",
    "error_table",
    "on_the_confusion",
    "on_the_intervals",
    "overview",
    "phrases",
    "plan",
    "remarks",
    "slope_table",
    "slopes_side_by_side",
    "summarize",
    "winning_model",
    "winning_trial",
]
