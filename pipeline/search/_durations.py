"""How long trials will take: their estimated cost, scaled by the times of those that have run."""

from collections import defaultdict, deque
from functools import cache
from statistics import fmean

from pipeline.baselines import Baseline, baseline_seconds
from pipeline.core import Sizes
from pipeline.study import Study
from pipeline.trial import TrialResult, TrialSpec

_REMEMBERED = 16  # search trials, which stand for the settings that are not known yet
_WITHOUT_ESTIMATE = 1.0  # seconds, until such a learner's fits have been timed


class Durations:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._estimate = cache(self._seconds_on_one_core)
        self._share = cache(study.parallel_share)
        # Measured and estimated seconds, by baseline and sample size. None is the learner, and all sizes.
        self._sums: dict[tuple[Baseline | None, int | None], list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._searched: deque[Sizes] = deque(maxlen=_REMEMBERED)
        self._usual: dict[int, float] = {}

    @property
    def is_measured(self) -> bool:
        return bool(self._searched)

    def observe(self, result: TrialResult) -> None:
        if result.is_skipped or not result.seconds:
            return
        estimated = self.estimate(result) / self._amdahl(result, result.threads or 1)
        if result.status == "stopped" and result.curve:
            estimated *= result.curve[-1].step / result.curve[-1].n_steps / self._study.fits_per_search_trial
        for n_samples in (result.n_samples, None):
            sums = self._sums[result.baseline, n_samples]
            sums[0] += result.seconds
            sums[1] += estimated
        if result.phase == "search":
            self._searched.append(result.sizes)
            self._usual.clear()

    def estimate(self, trial: TrialSpec | TrialResult) -> float:
        """On one core, by the formulas alone."""
        fits = self._study.fits_per_search_trial if trial.phase == "search" else 1
        return fits * self._estimate(trial.n_samples, None if trial.baseline else trial.sizes, trial.baseline)

    def of(self, spec: TrialSpec) -> float:
        """In one slot."""
        if spec.skip_note:
            return 0.0
        on_one_core = self.estimate(spec) * self._scale(spec.n_samples, spec.baseline)
        return on_one_core / self._amdahl(spec, self._study.config.resources.threads)

    def usual(self, n_samples: int) -> float:
        """Of a fit whose setting has yet to be chosen."""
        if n_samples not in self._usual:
            settings = self._searched or [self._study.likely_best(n_samples)]
            estimate = fmean(self._estimate(n_samples, sizes, None) for sizes in settings)
            self._usual[n_samples] = min(estimate, self._study.config.limits.seconds)
        return self._usual[n_samples] * self._scale(n_samples, None)

    def speed_up(self, spec: TrialSpec, slots: int) -> float:
        """In this many slots, over one. Further CPUs do nothing for a trial that has a GPU, or only part of a CPU."""
        resources = self._study.config.resources
        if resources.gpus or resources.cpus < 1:
            return 1.0
        return self._amdahl(spec, slots * resources.threads) / self._amdahl(spec, resources.threads)

    def _amdahl(self, trial: TrialSpec | TrialResult, threads: int) -> float:
        share = self._share(trial.n_samples, trial.sizes) if threads > 1 and not trial.baseline else 0.0
        return 1 / (1 - share + share / threads)

    def _scale(self, n_samples: int, baseline: Baseline | None) -> float:
        measured, estimated = self._sums.get((baseline, n_samples)) or self._sums.get((baseline, None)) or (1, 1)
        return measured / estimated if estimated else 1.0

    def _seconds_on_one_core(self, n_samples: int, sizes: Sizes | None, baseline: Baseline | None) -> float:
        if baseline:
            return baseline_seconds(baseline, self._study.facts, n_samples)
        assert sizes is not None
        return self._study.cost(n_samples, sizes).seconds or _WITHOUT_ESTIMATE
