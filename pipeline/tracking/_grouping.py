"""Which trials share a run, and what that run shows. There is a class for each value of `tracking.runs`."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pipeline.study import Study
from pipeline.tracking import _labels
from pipeline.tracking._writing import Figure, as_figures
from pipeline.trial import TrialResult, TrialSpec

_SEED = re.compile(r"-seed\d+")
_OF_ONE_SEED = ("seed", "function_id", "data_seed", "init_seed")


class Grouping(ABC):
    level: ClassVar[str]

    def __init__(self, study: Study, read_log: Callable[[str], str]) -> None:
        self._study = study
        self._read_log = read_log

    @abstractmethod
    def key(self, trial_key: str) -> str:
        """Of the run that holds this trial."""

    @abstractmethod
    def n_trials(self, spec: TrialSpec) -> int:
        """How many the run of this trial is expected to hold."""

    @abstractmethod
    def held(self, tags: Mapping[str, str], results: Collection[TrialResult]) -> list[TrialResult]:
        """Those of a run's results that its tags say it has. None of them, if it claims any other."""

    @abstractmethod
    def name(self, spec: TrialSpec) -> str: ...

    @abstractmethod
    def parameters(self, spec: TrialSpec) -> dict[str, Any]: ...

    @abstractmethod
    def late_parameters(self, result: TrialResult) -> Mapping[str, Any]:
        """Those that only a result tells."""

    @abstractmethod
    def own_figures(self, result: TrialResult) -> list[Figure]:
        """Those of a run's figures that are this trial's alone."""

    @abstractmethod
    def tags(self, results: Sequence[TrialResult]) -> dict[str, str]: ...

    @abstractmethod
    def figures(self, results: Sequence[TrialResult], new: Sequence[TrialResult]) -> list[Figure]:
        """What a run gains by the `new` ones among its results."""

    @abstractmethod
    def curve_name(self, seed: int | None, quantity: str) -> str: ...

    def _tags_of(self, result: TrialResult) -> dict[str, str]:
        log = self._read_log(result.key) if result.status == "failed" else ""
        return _labels.result_tags(self._study, result, log) | {"version": result.version}


class ByTrial(Grouping):
    level = "trial"

    def key(self, trial_key: str) -> str:
        return trial_key

    def n_trials(self, spec: TrialSpec) -> int:
        return 1

    def held(self, tags: Mapping[str, str], results: Collection[TrialResult]) -> list[TrialResult]:
        return list(results)

    def name(self, spec: TrialSpec) -> str:
        return _labels.trial_name(spec)

    def parameters(self, spec: TrialSpec) -> dict[str, Any]:
        return _labels.trial_parameters(self._study, spec)

    def late_parameters(self, result: TrialResult) -> Mapping[str, Any]:
        return _labels.chosen_sizes(result)

    def own_figures(self, result: TrialResult) -> list[Figure]:
        return as_figures(result.metrics, end_of(result))

    def tags(self, results: Sequence[TrialResult]) -> dict[str, str]:
        return self._tags_of(results[0])

    def figures(self, results: Sequence[TrialResult], new: Sequence[TrialResult]) -> list[Figure]:
        return [figure for result in new for figure in self.own_figures(result)]

    def curve_name(self, seed: int | None, quantity: str) -> str:
        return f"curve/{quantity}"


class BySetting(Grouping):
    """The trials that differ in their seed alone. So they have one phase, and are scored on one kind of data."""

    level = "setting"

    def key(self, trial_key: str) -> str:
        return _SEED.sub("", trial_key)

    def n_trials(self, spec: TrialSpec) -> int:
        return 1 if spec.phase in ("search", "final") else self._study.n_seeds(spec.n_samples, spec.phase)

    def held(self, tags: Mapping[str, str], results: Collection[TrialResult]) -> list[TrialResult]:
        seeds = set(tags.get("seeds", "").split())
        held = [result for result in results if str(_step(result)) in seeds]
        return held if len(held) == len(seeds) else []

    def name(self, spec: TrialSpec) -> str:
        return _labels.trial_name(replace(spec, seed=None))

    def parameters(self, spec: TrialSpec) -> dict[str, Any]:
        """Those that all seeds share."""
        varying = _OF_ONE_SEED * (spec.seed is not None)
        return {key: value for key, value in _labels.trial_parameters(self._study, spec).items() if key not in varying}

    def late_parameters(self, result: TrialResult) -> Mapping[str, Any]:
        """Open sizes are chosen anew for each seed."""
        return _labels.chosen_sizes(result) if result.seed is None else {}

    def own_figures(self, result: TrialResult) -> list[Figure]:
        own = {f"seeds/{name}": value for name, value in result.metrics.items()}
        return as_figures(own, end_of(result), _step(result))

    def tags(self, results: Sequence[TrialResult]) -> dict[str, str]:
        """The status and the description are those of the first failed seed, if there is one."""
        failed = [result for result in results if result.status == "failed"]
        tags = self._tags_of(min(failed or results, key=_step)) | {"seeds": _seeds(results)}
        tags |= {field: _distinct(results, field) for field in ("device", "version")}
        tags |= _labels.cap_tags(self._study, results)
        if results[0].seed is not None:
            tags.pop("node", None)
        return tags | ({"failed_seeds": _seeds(failed)} if failed else {})

    def figures(self, results: Sequence[TrialResult], new: Sequence[TrialResult]) -> list[Figure]:
        """A table shows a metric's value at its highest step, so the step of a mean is the number of trials."""
        complete = [result for result in results if result.status == "complete"]
        values = defaultdict(list)
        for result in complete or results:  # a trial that was stopped shows how far it came
            for name, value in result.metrics.items():
                values[name].append(value)
        means = {name: sum(each) / len(each) for name, each in values.items()}
        means |= {"n_complete": len(complete), "n_failed": sum(result.status == "failed" for result in results)}
        figures = as_figures(means, max(map(end_of, results)), step=len(results))
        return figures + [figure for result in new if result.status != "failed" for figure in self.own_figures(result)]

    def curve_name(self, seed: int | None, quantity: str) -> str:
        return f"curve/{quantity}" if seed is None else f"curve/{quantity}/seed{seed}"


GROUPINGS: dict[str, type[Grouping]] = {grouping.level: grouping for grouping in (ByTrial, BySetting)}


def end_of(result: TrialResult) -> int:
    """In milliseconds, as MLflow's times are."""
    return int(result.finished_at * 1000)


def _step(result: TrialResult) -> int:
    """A search trial has no seed, and its run no other trial."""
    return result.seed or 0


def _seeds(results: Sequence[TrialResult]) -> str:
    return " ".join(map(str, sorted(map(_step, results))))


def _distinct(results: Sequence[TrialResult], field: str) -> str:
    return " ".join(sorted({getattr(result, field) for result in results}))
