"""Private. From a study's trials to its findings: the best setting against the theorem's, and the slopes."""

from pipeline.analysis._assessment import Assessment, Fold, assess
from pipeline.analysis._bands import ProfileReading
from pipeline.analysis._bootstrap import Bootstrap, Interval, error_of_slope
from pipeline.analysis._contrast import Contrast, contrast, difference
from pipeline.analysis._controls import ControlCheck, control_checks
from pipeline.analysis._evidence import Evidence
from pipeline.analysis._learning_curve import LearningCurve
from pipeline.analysis._noise import PHASES, Noise, measured_noise
from pipeline.analysis._outcomes import Comparison, Outcome, Skipped
from pipeline.analysis._ranking import Ranked, ranking
from pipeline.analysis._slopes import Slope
from pipeline.analysis._summary import Summary, summarize
from pipeline.analysis._thresholds import Threshold, thresholds
from pipeline.analysis._trade_off import TradeOff, trade_off
from pipeline.analysis._verdicts import Verdict, shortfall, tolerance
from pipeline.analysis._winner import load_model, winning_model, winning_trial
from pipeline.analysis._worst_case import WorstCase

__all__ = [
    "PHASES",
    "Assessment",
    "Bootstrap",
    "Comparison",
    "Contrast",
    "ControlCheck",
    "Evidence",
    "Fold",
    "Interval",
    "LearningCurve",
    "Noise",
    "Outcome",
    "ProfileReading",
    "Ranked",
    "Skipped",
    "Slope",
    "Summary",
    "Threshold",
    "TradeOff",
    "Verdict",
    "WorstCase",
    "assess",
    "contrast",
    "control_checks",
    "difference",
    "error_of_slope",
    "load_model",
    "measured_noise",
    "ranking",
    "shortfall",
    "summarize",
    "thresholds",
    "tolerance",
    "trade_off",
    "winning_model",
    "winning_trial",
]
