"""Choosing the next sizes to try. The choice depends on the history and a seed, and on no hidden state."""

import math
import random
import warnings
from collections.abc import Mapping

import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from pipeline.core import Sizes
from pipeline.study import Range, Sampler, Space

History = Mapping[Sizes, float | None]
"""The score of each setting tried: infinite if it failed, None while it runs."""

_RANDOM_START = 6  # Optuna's 10 would be half of a default search
_ATTEMPTS = 10


def choose(space: Space, sampler: Sampler, history: History, seed: int) -> Sizes:
    """A point of the space that is not in the history. There must be one left."""
    if sampler != "grid":
        study = optuna.create_study(sampler=_optuna_sampler(sampler, seed))
        coding = _Coding(space)
        study.add_trials(coding.trial(sizes, score) for sizes, score in history.items())
        for _ in range(_ATTEMPTS):
            with warnings.catch_warnings(action="ignore"):  # GPSampler warns of each infinite score
                sizes = coding.sizes(study.ask(coding.distributions).params)
            if sizes not in history:
                return sizes
            # Optuna does repeat itself. The repeat stays in this copy as running, which steers it elsewhere.
    number = random.Random(seed).randrange(space.n_points)
    while space.point(number) in history:
        number = (number + 1) % space.n_points
    return space.point(number)


def _optuna_sampler(name: Sampler, seed: int) -> BaseSampler:
    if name == "random":
        return RandomSampler(seed=seed)
    return (TPESampler if name == "tpe" else GPSampler)(seed=seed, n_startup_trials=_RANDOM_START)


class _Coding:
    """The space as Optuna sees it. A list is searched by place, so that samplers know its order."""

    def __init__(self, space: Space) -> None:
        self._lists = space.axes()
        self.distributions: dict[str, BaseDistribution] = {}
        for symbol, dimension in space.dimensions().items():
            if isinstance(dimension, Range):
                self.distributions[symbol] = IntDistribution(dimension.low, dimension.high, log=dimension.log)
                del self._lists[symbol]
            else:
                self.distributions[symbol] = IntDistribution(0, len(self._lists[symbol]) - 1)

    def sizes(self, params: Mapping[str, int]) -> Sizes:
        return Sizes.from_symbols({**params, **{symbol: axis[params[symbol]] for symbol, axis in self._lists.items()}})

    def trial(self, sizes: Sizes, score: float | None) -> optuna.trial.FrozenTrial:
        """A failure is told as an infinite score: samplers learn nothing from a failed trial."""
        params = sizes.by_symbol()
        params |= {symbol: axis.index(params[symbol]) for symbol, axis in self._lists.items()}
        return optuna.create_trial(
            state=TrialState.RUNNING if score is None else TrialState.COMPLETE,
            value=None if score is None else math.log(score + 1e-12),
            params=params,
            distributions=self.distributions,
        )
