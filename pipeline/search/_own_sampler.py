"""Any Optuna sampler, named by its class or given as an object.

Such a sampler may keep state in its study, as a genetic one does. So each sample size has one Optuna study for as
long as the driver runs, which is asked and told in the usual way.
"""

import inspect
import pkgutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler

from pipeline.core import CHOICES, InputError, Setting, StudyError, derive_seed, did_you_mean, one_line
from pipeline.search._sampling import History, any_untried, told_values
from pipeline.study import BUILT_IN_SAMPLERS, Dimension, Range, RateRange, SamplerClass, Study

_KEY = "search.sampler"
_ATTEMPTS = 30
_REHEARSALS = 3  # some samplers import or check nothing until they have a score


class OwnSampler:
    """Chooses the settings of one sample size. `objects` are the samplers that came from Python."""

    def __init__(self, study: Study, n_samples: int, objects: Sequence[Any], warn: Callable[[str], None]) -> None:
        assert isinstance(study.config.search.sampler, SamplerClass)
        self._named, self._objects = study.config.search.sampler, objects
        self._space, self._objective = study.space_at(n_samples), study.objective
        self._seed = derive_seed(study.config.seed, "sampler", n_samples)
        dimensions = self._space.dimensions().items()
        self._distributions = {symbol: _distribution(symbol, dimension) for symbol, dimension in dimensions}
        self._n_samples, self._warn, self._has_warned = n_samples, warn, False
        self._asked: dict[Setting, list[optuna.Trial]] = {}  # those that wait for a result

    def __call__(self, history: History, seed: int) -> Setting:
        """A repeat costs no trial: the sampler is told the known result, and asked again."""
        with self._blamed(StudyError, "finished trials are kept, and another sampler can go on from them"):
            values = told_values(history, self._objective)
            # A seeded sampler first repeats what it chose before the study was resumed.
            for _ in range(_ATTEMPTS + (0 if self._asked else len(history))):
                self._tell(values)
                if (setting := self._ask()) not in history:
                    return setting
        if not self._has_warned:
            self._has_warned = True
            self._warn(
                f"{_KEY}: {self._named} only repeats itself at n = {self._n_samples:,}, so further settings are drawn "
                f"at random; it needs no more than {len(history)} search.trials"
            )
        return any_untried(self._space, history, seed)

    def rehearse(self) -> None:
        """Refuse a sampler that cannot search this space, before anything is trained."""
        with self._blamed(InputError, "correct its options, or choose another"):
            for score in range(1, _REHEARSALS + 1):
                self._tell({self._ask(): [float(score)] * len(self._objective.goals)})

    @cached_property
    def _study(self) -> optuna.Study:
        study = optuna.create_study(sampler=self._sampler(), directions=self._objective.directions)
        # An exhaustive sampler calls this at its end, which outside `optimize` would raise.
        study.stop = lambda: None  # type: ignore[method-assign]
        return study

    def _sampler(self) -> BaseSampler:
        if not (place := self._named.object):
            return _built(self._named.class_name, self._named.options, self._seed)
        if place > len(self._objects):
            raise InputError(
                f"{_KEY}: this {self._named} was an object in Python, which a config cannot hold; "
                f"pass it to run_study again, or name a sampler, as in --set {_KEY}=tpe"
            )
        return deepcopy(self._objects[place - 1])

    def _ask(self) -> Setting:
        trial = self._study.ask(self._distributions)
        values = {name: CHOICES[name][value] if name in CHOICES else value for name, value in trial.params.items()}
        if (setting := Setting.from_symbols(values)) not in self._space:
            raise ValueError(f"it proposes {setting}, which is outside the space")
        setting = self._space.nearest(setting)  # rates have two digits
        self._asked.setdefault(setting, []).append(trial)
        return setting

    def _tell(self, values: Mapping[Setting, Sequence[float]]) -> None:
        """Starts, and the trials from before a resumption, are added as they are."""
        for setting, told in values.items():
            if setting not in self._asked:
                params = {name: str(one) if name in CHOICES else one for name, one in setting.by_symbol().items()}
                trial = optuna.create_trial(values=told, params=params, distributions=self._distributions)
                self._study.add_trial(trial)
            for asked in self._asked.get(setting, ()):
                self._study.tell(asked, told)
            self._asked[setting] = []

    @contextmanager
    def _blamed(self, kind: type[Exception], fix: str) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):  # of experimental features, and of infinite scores
                yield
        except InputError:
            raise
        except Exception as error:
            fix = "install what it needs" if isinstance(error, ImportError) else fix
            raise kind(f"{_KEY}: {self._named} failed ({one_line(error, 300)}); {fix}") from error


def _built(name: str, options: Mapping[str, Any], seed: int) -> BaseSampler:
    """An option that names a class is a sampler too, such as the `base_sampler` of another."""
    sampler = _class(name)
    arguments = {
        key: _built(value["class"], value.get("options", {}), seed)
        if isinstance(value, dict) and "class" in value
        else value
        for key, value in options.items()
    }
    return sampler(**({"seed": seed} if "seed" in inspect.signature(sampler).parameters else {}) | arguments)


def _class(name: str) -> type[BaseSampler]:
    if name in BUILT_IN_SAMPLERS:
        raise InputError(f"{_KEY}: {name} is built in and takes no options; write sampler: {name}, or name a class")
    if "." not in name and name not in optuna.samplers.__all__:
        known = [one for one in optuna.samplers.__all__ if one.endswith("Sampler") and not one.startswith("Base")]
        raise InputError(f"{_KEY}: Optuna has no {name}; {did_you_mean(name, [*BUILT_IN_SAMPLERS, *known])}")
    found = pkgutil.resolve_name(name) if "." in name else getattr(optuna.samplers, name)
    if not (isinstance(found, type) and issubclass(found, BaseSampler)):
        raise InputError(f"{_KEY}: {name} is no Optuna sampler; name a subclass of optuna.samplers.BaseSampler")
    return found


def _distribution(symbol: str, dimension: Dimension) -> BaseDistribution:
    """With the config's own values, so that a sampler's options can name them."""
    if isinstance(dimension, Range):
        return IntDistribution(dimension.low, dimension.high, log=dimension.log)
    if isinstance(dimension, RateRange):
        return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
    values: Sequence[Any] = dimension if isinstance(dimension, tuple) else [dimension]
    return CategoricalDistribution([str(value) if symbol in CHOICES else value for value in values])
