"""Which of a search's complete trials wins. docs/method.md gives the reasons.

A winner is found anew whenever a study is read, so a change here would change the winners of stored studies.
"""

from collections.abc import Sequence

import numpy as np

from pipeline.core import Setting
from pipeline.trial import TrialResult

_STANDARD_ERRORS = 2.5  # one-sided, about 1%: a search makes some twenty comparisons
_NEGLIGIBLE_SHARE = 0.01  # of a Brier score
_NEGLIGIBLE = 1e-4  # as a Brier score: that of probabilities which are off by 0.01


def lowest_score(trials: Sequence[TrialResult]) -> TrialResult:
    """Sizes that are not used up tie, and then the smallest win."""
    return min(trials, key=lambda trial: (trial.score, _size_order(trial)))


def sparsest_of_the_best(trials: Sequence[TrialResult]) -> TrialResult:
    """For trials that were scored on the same folds: of those that tie with the leader, that with the fewest nonzeros.

    The lowest of many noisy scores is mostly luck. So the open-size fit leads until the folds show that another is
    better, and a tie has to be shown too: a large difference that is merely uncertain is none.
    """
    if default := next((trial for trial in trials if trial.open_sizes and not trial.penalty), None):
        leads = {trial.key: -_behind_at_worst(trial, default) for trial in trials}
        ahead = (trial for trial in trials if leads[trial.key] > _NEGLIGIBLE)
        leader = min(ahead, key=lambda trial: (-leads[trial.key], _size_order(trial)), default=default)
    else:
        leader = lowest_score(trials)
    margin = _NEGLIGIBLE_SHARE * leader.score + _NEGLIGIBLE
    ties = (trial for trial in trials if _behind_at_worst(trial, leader) <= margin)
    return min(ties, key=lambda one: (one.nnz_total or one.nnz or 0, one is not leader, one.score, _size_order(one)))


def _size_order(trial: TrialResult) -> Setting:
    """Sorts settings, some of which have a penalty and some none."""
    return trial.setting._replace(penalty=trial.penalty or 0.0)


def _behind_at_worst(trial: TrialResult, other: TrialResult) -> float:
    """An upper confidence limit for the difference of their Brier scores, paired by blocks of rows."""
    differences = np.subtract(trial.brier_blocks, other.brier_blocks)
    standard_error = differences.std(ddof=1) / len(differences) ** 0.5 if len(differences) > 1 else 0.0
    return trial.score - other.score + _STANDARD_ERRORS * float(standard_error)
