"""Which dimensions mattered to a search, by Optuna's fANOVA.

Shares always add up to 100%, even of pure noise. So they are given only where there are enough trials, and where a
forest such as fANOVA's predicts the scores of trials that it has not seen.
"""

from collections.abc import Sequence

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.importance import FanovaImportanceEvaluator, get_param_importances
from sklearn.ensemble import RandomForestRegressor

from pipeline.search._sampling import on_a_log_scale
from pipeline.study import Study
from pipeline.trial import TrialResult

_TRIALS_PER_DIMENSION = 10
_LEAST_EXPLAINED = 0.5  # the out-of-bag R²
_MOST_TRIALS = 500  # spread over the search; fANOVA's time grows quickly with more
_DEPTH = 8


def importances(study: Study, results: Sequence[TrialResult]) -> dict[int, dict[str, float]] | str:
    """Each dimension's share, at every n at which that means something. Where there is none, a sentence says why."""
    symbols = [symbol for symbol, axis in study.space_at(study.sample_sizes[-1]).axes().items() if axis[1:]]
    if len(symbols) < 2:
        return ""
    complete = {
        n: [one for one in study.searched(results, n) if one.status == "complete" and not one.open_sizes]
        for n in study.sample_sizes
    }
    needed = _TRIALS_PER_DIMENSION * len(symbols)
    if (most := max(map(len, complete.values()))) < needed:
        return (
            f"There are too few trials for parameter importances: {len(symbols)} searched dimensions need {needed} "
            f"complete search trials at one n, and the most here is {most}."
        )
    enough = {n: trials[:: -(-len(trials) // _MOST_TRIALS)] for n, trials in complete.items() if len(trials) >= needed}
    found = {n: shares for n, trials in enough.items() if (shares := _shares(study, trials, symbols))}
    return found or "There are no parameter importances, as the settings explain too little of the trials' scores."


def _shares(study: Study, trials: Sequence[TrialResult], symbols: Sequence[str]) -> dict[str, float]:
    logs = np.log([[trial.setting.by_symbol()[symbol] for symbol in symbols] for trial in trials])
    losses = np.array([on_a_log_scale(trial, study.objective.measure) for trial in trials])
    forest = RandomForestRegressor(40, max_depth=_DEPTH, oob_score=True, random_state=0)
    if not np.ptp(losses) or forest.fit(logs, losses).oob_score_ < _LEAST_EXPLAINED:
        return {}
    # By place, so that each tried value weighs alike. Between the values of a list there is nothing to average over.
    places = np.column_stack([np.unique(column, return_inverse=True)[1] for column in logs.T]).astype(float)
    distributions: dict[str, BaseDistribution] = {
        symbol: FloatDistribution(-0.5, last + 0.5) for symbol, last in zip(symbols, places.max(axis=0), strict=True)
    }
    told = optuna.create_study()
    for row, loss in zip(places.tolist(), losses, strict=True):
        params = dict(zip(symbols, row, strict=True))
        told.add_trial(optuna.create_trial(value=loss, params=params, distributions=distributions))
    shares = get_param_importances(told, evaluator=FanovaImportanceEvaluator(n_trees=16, max_depth=_DEPTH, seed=0))
    return {symbol: float(shares[symbol]) for symbol in symbols}
