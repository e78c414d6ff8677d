"""Which dimensions mattered to a search, by Optuna's PED-ANOVA. It draws no random numbers and fits no forest."""

import math
import warnings
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from pipeline.study import Study
from pipeline.trial import TrialResult

_FEWEST_GOOD = 5  # Optuna's advice for the trials that are set against the rest
_FEWEST_TRIALS = 2 * _FEWEST_GOOD


def importances(study: Study, results: Sequence[TrialResult]) -> dict[int, dict[str, float]] | str:
    """Each dimension's share, at every n that has them. Where none has, a sentence that says why."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    complete = {
        n: [one for one in study.searched(results, n) if one.status == "complete" and not one.open_sizes]
        for n in study.sample_sizes
    }
    if (most := max(map(len, complete.values()))) < _FEWEST_TRIALS:
        return (
            f"There are too few trials for parameter importances: they need {_FEWEST_TRIALS} complete search trials "
            f"at one n, and the most here is {most}."
        )
    found = {n: shares for n, trials in complete.items() if len(trials) >= _FEWEST_TRIALS and (shares := _of(trials))}
    return found or "There are no parameter importances: only one dimension varies, or most trials tie."


def _of(trials: Sequence[TrialResult]) -> dict[str, float]:
    settings, scores = [trial.setting.by_symbol() for trial in trials], sorted(trial.score for trial in trials)
    tried = {symbol: {setting[symbol] for setting in settings} for symbol in settings[0]}
    distributions: dict[str, BaseDistribution] = {
        symbol: FloatDistribution(min(values), max(values), log=True)
        for symbol, values in tried.items()
        if len(values) > 1
    }
    n_good = max(_FEWEST_GOOD, math.ceil(len(trials) / 10))
    if len(distributions) < 2 or scores[n_good - 1] == scores[-1]:
        return {}
    study = optuna.create_study()
    for trial, setting in zip(trials, settings, strict=True):
        params = {symbol: float(setting[symbol]) for symbol in distributions}
        study.add_trial(optuna.create_trial(value=trial.score, params=params, distributions=distributions))
    with warnings.catch_warnings(action="ignore"):
        evaluator = PedAnovaImportanceEvaluator(target_quantile=n_good / len(trials))
        shares = get_param_importances(study, evaluator=evaluator)
    return {symbol: float(shares[symbol]) for symbol in distributions}
