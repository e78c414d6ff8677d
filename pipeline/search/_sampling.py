"""The built-in samplers. A choice depends on the history and a seed, and on no hidden state."""

import math
import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from datetime import datetime
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from pipeline.core import SYMBOLS, Setting
from pipeline.search._caps import Tried, propose
from pipeline.study import Objective, Range, RateRange, SamplerName, Space
from pipeline.trial import ERROR_RATES, TrialResult

History = Mapping[Setting, TrialResult | None]
"""The result of each setting tried; None while it runs."""

_RANDOM_START = {"caps": 3, "tpe": 6, "gp": 6}  # Optuna's 10 would be half of a default search
_ATTEMPTS = 10
_ALMOST_HALF = 0.499  # so that the ends of a range get their share, and nothing rounds past them
_LEAST_RATE = 1e-5  # an error rate may well be zero, and would then be an outlier among the logarithms
MOST_TOLD = 100  # finished trials, so that a choice takes no longer late in a long search


def choose(space: Space, sampler: SamplerName, objective: Objective, history: History, seed: int) -> Setting:
    """A point of the space that is not in the history. There must be one left."""
    if sampler != "grid":
        coding = _Coding(space, rounds=sampler == "tpe" and len(history) > MOST_TOLD)
        study = optuna.create_study(sampler=_optuna_sampler(sampler, coding, seed), directions=objective.directions)
        if sampler != "random":
            told = _abridged(history, objective, seed)
            losses = told_values(told, objective, on_a_log_scale)
            study.add_trials(coding.trial(setting, result, losses.get(setting)) for setting, result in told.items())
        for _ in range(_ATTEMPTS):
            with warnings.catch_warnings(action="ignore"):  # GPSampler warns of each infinite score
                setting = coding.setting(study.ask(coding.distributions).params)
            if setting not in history:
                return setting
            # Optuna does repeat itself. The repeat stays in this copy as running, which steers it elsewhere.
    return any_untried(space, history, seed)


def any_untried(space: Space, history: History, seed: int) -> Setting:
    number = random.Random(seed).randrange(space.n_points)
    while space.point(number) in history:
        number = (number + 1) % space.n_points
    return space.point(number)


def _abridged(history: History, objective: Objective, seed: int) -> History:
    """The running trials, the best ones, and as many drawn from the rest, in their order. A Pareto front is best."""
    if len(history) <= MOST_TOLD:
        return history
    scores = np.array([math.nan if result is None else objective.score(result) for result in history.values()])
    if objective.second:
        front = {result.key for result in objective.front([*filter(None, history.values())])}
        scores[[result is not None and result.key in front for result in history.values()]] = -math.inf
    ranked = scores.argsort(kind="stable")  # NaN sorts last
    best, rest, running = np.split(ranked, np.minimum([MOST_TOLD // 2, len(scores)], np.sum(~np.isnan(scores))))
    drawn = np.random.default_rng(seed).permutation(rest)[: MOST_TOLD // 2]
    settings = list(history)
    return {settings[place]: history[settings[place]] for place in sorted([*best, *drawn, *running])}


def told_values(
    history: History, objective: Objective, value: Callable[[TrialResult, Any], float] = TrialResult.value
) -> dict[Setting, list[float]]:
    """Of each finished trial, one for each goal. A failure's are infinite, since a failed trial teaches nothing.

    A stopped trial's are from half-way, and may be better or worse than its last would have been. It was judged weak,
    so it is told as no better than the median of the complete ones.
    """
    finished = {setting: result for setting, result in history.items() if result}
    values = {setting: [value(result, goal) for goal in objective.goals] for setting, result in finished.items()}
    if complete := [values[setting] for setting, result in finished.items() if result.status == "complete"]:
        for setting in (setting for setting, result in finished.items() if result.status == "stopped"):
            values[setting] = np.maximum(values[setting], np.median(complete, axis=0)).tolist()
    return values


def on_a_log_scale(result: TrialResult, goal: Any) -> float:
    """There the differences among good settings are as large as those among bad ones."""
    return math.log(result.excess(goal) + _LEAST_RATE if goal in ERROR_RATES else result.value(goal) + 1e-12)


def _optuna_sampler(name: SamplerName, coding: "_Coding", seed: int) -> BaseSampler:
    if name == "random":
        return RandomSampler(seed=seed)
    if name == "caps":
        return _CapsSampler(coding, seed)
    return (TPESampler if name == "tpe" else GPSampler)(seed=seed, n_startup_trials=_RANDOM_START[name])


class _CapsSampler(RandomSampler):
    """Draws at random at first, and when no candidate promises a new model."""

    def __init__(self, coding: "_Coding", seed: int) -> None:
        super().__init__(seed)
        self._coding = coding
        self._generator = np.random.default_rng(seed)

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._coding.distributions

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: Any) -> dict[str, Any]:
        earlier = study.get_trials(deepcopy=False)[: trial.number]
        if sum(other.value is not None for other in earlier) < _RANDOM_START["caps"]:
            return {}
        tried = [Tried(self._coding.setting(other.params), other.value, **other.user_attrs) for other in earlier]
        setting = propose(self._coding.space, tried, self._generator)
        return self._coding.params(setting) if setting else {}


class _Told(FrozenTrial):
    """Optuna copies each trial that it is given, which would take as long as the choice. It changes only its number."""

    def __deepcopy__(self, memo: Any) -> "_Told":
        return copy(self)


class _Coding:
    """The space as Optuna sees it. A list is searched by place, so that samplers know its order.

    With `rounds`, a range of sizes is searched as real numbers. Over integers, TPE takes twice as long.
    """

    def __init__(self, space: Space, rounds: bool) -> None:
        self.space = space
        self._lists = space.axes()
        self.distributions: dict[str, BaseDistribution] = {}
        for symbol, dimension in space.dimensions().items():
            if isinstance(dimension, Range) and rounds:
                ends = dimension.low - _ALMOST_HALF, dimension.high + _ALMOST_HALF
                self.distributions[symbol] = FloatDistribution(*ends, log=dimension.log)
            elif isinstance(dimension, Range):
                self.distributions[symbol] = IntDistribution(dimension.low, dimension.high, log=dimension.log)
            elif isinstance(dimension, RateRange):
                self.distributions[symbol] = FloatDistribution(dimension.low, dimension.high, log=dimension.log)
            else:
                self.distributions[symbol] = IntDistribution(0, len(self._lists[symbol]) - 1)
                continue
            del self._lists[symbol]

    def setting(self, params: Mapping[str, Any]) -> Setting:
        listed = {symbol: axis[params[symbol]] for symbol, axis in self._lists.items()}
        sizes = {symbol: round(params[symbol]) for symbol in SYMBOLS if symbol in params}
        setting = Setting.from_symbols({**params, **sizes, **listed})
        return self.space.nearest(setting) if setting.rates else setting

    def params(self, setting: Setting) -> dict[str, Any]:
        values = setting.by_symbol()
        return values | {symbol: axis.index(values[symbol]) for symbol, axis in self._lists.items()}

    def trial(self, setting: Setting, result: TrialResult | None, losses: Sequence[float] | None) -> FrozenTrial:
        now, is_running = datetime.now(), result is None
        return _Told(
            number=-1,
            trial_id=-1,
            state=TrialState.RUNNING if is_running else TrialState.COMPLETE,
            value=None,
            values=losses,
            datetime_start=now,
            datetime_complete=None if is_running else now,
            params=self.params(setting),
            distributions=self.distributions,
            user_attrs={"h_used": result.h_used, "nnz": result.nnz} if result else {},
            system_attrs={},
            intermediate_values={},
        )
