"""Which of a search's complete trials wins. docs/method.md gives the reasons.

A winner is found anew whenever a study is read, so a change here would change the winners of stored studies.
"""

from collections.abc import Sequence

import numpy as np

from pipeline.core import Setting
from pipeline.study._objective import Objective
from pipeline.trial import Measure, TrialResult

NEAR_OPTIMAL = 1.2
"""Where the posterior is known, the ratio to the least excess within which a setting is as good as the best."""

_STANDARD_ERRORS = 2.5  # one-sided, about 1%: a search makes some twenty comparisons
_NEGLIGIBLE_SHARE = 0.01  # of a score
_NEGLIGIBLE = 1e-4  # as a Brier score, that of probabilities which are off by 0.01; as an error rate, one row in 10,000


def select(trials: Sequence[TrialResult], objective: Objective, has_folds: bool) -> TrialResult:
    if objective.second:
        return _from_the_front(trials, objective)
    return (_sparsest_of_the_best if has_folds else _lowest_score)(trials, objective.measure)


def is_as_good(trial: TrialResult, leader: TrialResult, measure: Measure) -> bool:
    """On folds that has to be shown: a large difference that is merely uncertain is no tie."""
    if leader.root_l2 is not None:
        return trial.excess(measure) <= NEAR_OPTIMAL * leader.excess(measure)
    return _behind_at_worst(trial, leader, measure) <= _NEGLIGIBLE_SHARE * leader.value(measure) + _NEGLIGIBLE


def size_order(trial: TrialResult) -> Setting:
    """Sorts settings, some of which have a penalty and some none."""
    return trial.setting._replace(penalty=trial.penalty or 0.0)


def _lowest_score(trials: Sequence[TrialResult], measure: Measure) -> TrialResult:
    """Sizes that are not used up tie, and then the smallest win."""
    return min(trials, key=lambda trial: (trial.value(measure), size_order(trial)))


def _sparsest_of_the_best(trials: Sequence[TrialResult], measure: Measure) -> TrialResult:
    """For trials that were scored on the same folds: of those as good as the leader, that with the fewest nonzeros.

    The lowest of many noisy scores is mostly luck. So the open-size fit leads until the folds show that another is
    better.
    """
    if default := next((trial for trial in trials if trial.open_sizes and not trial.penalty), None):
        leads = {trial.key: -_behind_at_worst(trial, default, measure) for trial in trials}
        ahead = (trial for trial in trials if leads[trial.key] > _NEGLIGIBLE)
        leader = min(ahead, key=lambda trial: (-leads[trial.key], size_order(trial)), default=default)
    else:
        leader = _lowest_score(trials, measure)
    ties = (trial for trial in trials if is_as_good(trial, leader, measure))
    winner = min(ties, key=lambda one: (one.value("nnz"), one is not leader, one.value(measure), size_order(one)))
    if measure == "brier":
        return winner
    # The other losses are so noisy that few ties are ever shown, even for a trial that is both sparser and better.
    no_denser = (trial for trial in trials if trial.value("nnz") <= winner.value("nnz"))
    return min(no_denser, key=lambda one: (one.value(measure), one.value("nnz"), one is not winner, size_order(one)))


def _from_the_front(trials: Sequence[TrialResult], objective: Objective) -> TrialResult:
    """Of the Pareto front's trials that are as good as its best in the first goal, the best in the second."""
    front = objective.front(trials)
    leader = _lowest_score(front, objective.measure)
    ties = (trial for trial in front if is_as_good(trial, leader, objective.measure))
    return min(ties, key=lambda trial: (objective.values(trial)[::-1], size_order(trial)))


def _behind_at_worst(trial: TrialResult, other: TrialResult, measure: Measure) -> float:
    """An upper confidence limit for the difference of their scores, paired by blocks of rows if they have any."""
    differences = np.subtract(trial.blocks(measure), other.blocks(measure))
    standard_error = differences.std(ddof=1) / len(differences) ** 0.5 if len(differences) > 1 else 0.0
    return trial.value(measure) - other.value(measure) + _STANDARD_ERRORS * float(standard_error)
