"""A study's test errors on real data, each with the interval that the test rows allow."""

from collections.abc import Sequence
from statistics import fmean

from pipeline.analysis._bootstrap import Interval
from pipeline.baselines import most_test_samples
from pipeline.data import Facts, error_interval
from pipeline.trial import TrialResult


def mean_test_error(trials: Sequence[TrialResult], facts: Facts) -> Interval:
    """Of one setting or baseline. Its seeds share the test rows, so more of them do not narrow the interval."""
    error = fmean(trial.metrics["misclassification_risk"] for trial in trials)
    if not facts.n_test:
        return Interval(estimate=error)
    n_scored = min(facts.n_test, (trials[0].baseline and most_test_samples(trials[0].baseline)) or facts.n_test)
    n_observations = (facts.independent_test_rows or facts.n_test) * n_scored / facts.n_test
    low, high = error_interval(error, max(1, n_observations))
    return Interval(estimate=error, low=low, high=high)
