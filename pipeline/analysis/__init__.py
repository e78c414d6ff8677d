"""Private. From a study's trials to its findings: the best setting against the theorem's, and the slopes."""

from pipeline.analysis._bands import ProfileReading
from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._contrast import Contrast, contrast, difference
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._learning_curve import LearningCurve
from pipeline.analysis._outcomes import Comparison, Outcome, Skipped
from pipeline.analysis._ranking import Ranked, ranking
from pipeline.analysis._slopes import Slope
from pipeline.analysis._summary import Summary, summarize
from pipeline.analysis._test_errors import Assessment, assess
from pipeline.analysis._verdicts import Verdict
from pipeline.analysis._winner import load_model, winning_model, winning_trial

__all__ = [
    "Assessment",
    "Comparison",
    "Contrast",
    "Evidence",
    "Interval",
    "LearningCurve",
    "Outcome",
    "ProfileReading",
    "Ranked",
    "Skipped",
    "Slope",
    "Summary",
    "Verdict",
    "assess",
    "contrast",
    "difference",
    "load_model",
    "ranking",
    "summarize",
    "winning_model",
    "winning_trial",
]
