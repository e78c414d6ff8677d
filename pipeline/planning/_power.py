"""How wide a study's intervals will be, and the seeds that narrower ones need. docs/power.md has the method."""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy import stats

from pipeline.analysis import PHASES, Bootstrap, Noise, error_of_slope, measured_noise, shortfall, tolerance
from pipeline.core import InputError
from pipeline.search import Durations
from pipeline.study import MAX_SEEDS, Study, StudyFolder
from pipeline.trial import TrialResult

FEWEST_PLANNED_SEEDS = 16  # squared errors have heavy tails, so a variance from fewer is itself unreliable
LEAST_SIGNAL = 25  # noise variances
LEAST_OPTIMUM = 6

# Without a pilot, the noise of the rough (1, 1) task: one seed's variance times the prescribed h, and the shared error.
_USUAL_NOISE = {"h": (1.3, 0.06), "L_n": (1.5, 0.04), "root_l2": (0.6, 0.0), "excess_risk": (12.0, 0.015)}
_USUAL_NOISE_OF_A_WORST_CASE = 1.5, 0.015
_MAY_DIFFER = ("seed", "task.draws", "search.")  # between a pilot and its study


class Weakness(StrEnum):
    """Why a design may end without a verdict."""

    too_small = auto()
    too_wide = auto()
    weak_signal = auto()
    small_optimum = auto()


class Precision(BaseModel):
    """Of one slope. Half-widths are those of 95% intervals."""

    tolerance: float
    half_width: float | None
    wanted: float | None
    seeds_needed: list[int] | None
    """For the wanted half-width, by n. None if no number of seeds reaches it."""
    added_core_seconds: float | None
    """What those would cost beyond the config's. It is negative if the config has more."""


class Power(BaseModel):
    has_pilot: bool
    slopes: dict[str, Precision]
    signal: float | None
    """The variance of the posterior's strongest mode over that of its estimate, at the smallest n."""
    weaknesses: list[Weakness]


class Pilot(NamedTuple):
    noise: Mapping[str, Mapping[int, Noise]]
    slowness: float  # its measured seconds over the estimated ones

    @classmethod
    def read(cls, folder: StudyFolder, study: Study) -> "Pilot":
        pilot, results = folder.read_study(), folder.read_results()
        ours, theirs = study.identity(), pilot.identity()
        if other := [key for key in ours if ours[key] != theirs.get(key) and not key.startswith(_MAY_DIFFER)]:
            raise InputError(f"--pilot: {folder.path} has another {other[0]}, so its noise is not this study's")
        if pilot.config.seed == study.config.seed:
            raise InputError(
                f"--pilot: {folder.path} has this study's seed, so the data that sets the number of seeds would decide "
                f"the verdict too; add --set seed={study.config.seed + 1}, here and to the run"
            )
        noise = measured_noise(pilot, results)
        if not noise["root_l2"]:
            raise InputError(f"--pilot: {folder.path} shows no noise; it needs a known posterior, and 2 finished seeds")
        ran = [result for result in results if result.status == "complete"]
        return cls(noise, sum(result.seconds for result in ran) / sum(map(Durations(pilot).estimate, ran)))


def power(
    study: Study, replayed: Sequence[TrialResult], pilot: Pilot | None, wanted: Mapping[str, float]
) -> Power | None:
    """None where there is no slope. `replayed` are the study's trials, with their estimated times."""
    sizes = study.sample_sizes
    if study.facts.bayes_risk is None or len(sizes) < 2:
        return None
    names = [name for name, phase in PHASES.items() if phase == "refit" or all(map(study.is_profiled, sizes))]
    names = ["excess_risk"] if study.takes_worst_case else names
    slopes = {name: _Slope(name, study, replayed, pilot).precision(wanted.get(name)) for name in names}
    mode = getattr(study.config.task, "strongest_mode", None)
    signal = mode and sizes[0] * mode
    optima = [one.estimate for one in pilot.noise["h"].values()] if pilot else []
    n_units = Bootstrap.of(study).count(range(min(map(study.n_seeds, sizes))))
    judged = [slopes[name] for name in _deciding(study) if name in slopes]
    weaknesses = {
        Weakness.too_small: shortfall(sizes, n_units),
        Weakness.too_wide: any((one.half_width or math.inf) > one.tolerance for one in judged),
        Weakness.weak_signal: signal and signal < LEAST_SIGNAL,
        Weakness.small_optimum: optima and optima[0] < LEAST_OPTIMUM,
    }
    gets_verdicts = study.config.task.exact and not study.config.task.sets_its_rate
    found = [weakness for weakness, applies in weaknesses.items() if applies and gets_verdicts]
    return Power(has_pilot=bool(pilot), slopes=slopes, signal=signal, weaknesses=found)


def _deciding(study: Study) -> tuple[str, ...]:
    """The slopes that a design has to get narrow enough."""
    return ("excess_risk",) if study.takes_worst_case else ("h", "root_l2")


class _Slope:
    def __init__(self, name: str, study: Study, replayed: Sequence[TrialResult], pilot: Pilot | None) -> None:
        self._name, self._sizes, phase = name, study.sample_sizes, PHASES[name]
        self._is_deciding = name in _deciding(study)
        self._n_functions = getattr(study.config.task, "draws", None) or 1
        self._seeds = np.array([study.n_seeds(n, phase) for n in self._sizes])
        self._variances, shared = _noise(name, study, pilot)
        self._shared_error = error_of_slope(dict(zip(self._sizes, shared, strict=True)))
        # A further fresh seed is run for the theorem's setting and the baselines too.
        own = [one for one in replayed if one.seed is not None and (one.phase == "profile") == (phase == "profile")]
        seconds = np.array([sum(one.seconds for one in own if one.n_samples == n) for n in self._sizes])
        self._costs = (seconds * (pilot.slowness if pilot else 1) / self._seeds).clip(min=1e-3)

    def precision(self, wanted: float | None) -> Precision:
        if wanted is None and self._is_deciding:
            wanted = tolerance(self._name) / 2
        needed = self._seeds_for(wanted) if wanted else None
        return Precision(
            tolerance=tolerance(self._name),
            half_width=half if (half := self._half_width(self._seeds)) < math.inf else None,
            wanted=wanted,
            seeds_needed=None if needed is None else needed.tolist(),
            added_core_seconds=None if needed is None else float((needed - self._seeds) @ self._costs),
        )

    def _half_width(self, seeds: np.ndarray) -> float:
        n_units = min(seeds.min(), self._n_functions) if self._n_functions > 1 else seeds.min()
        if n_units < 2:
            return math.inf
        of_seeds = error_of_slope(dict(zip(self._sizes, np.sqrt(self._variances / seeds), strict=True)))
        return math.hypot(stats.t.ppf(0.975, n_units - 1) * of_seeds, stats.norm.ppf(0.975) * self._shared_error)

    def _seeds_for(self, half_width: float) -> np.ndarray | None:
        """Neyman's allocation, which is the cheapest: in proportion to a size's weight and SD, over its cost's root."""
        x = np.log(self._sizes)
        shares = abs(x - x.mean()) * np.sqrt(self._variances / self._costs) + 1e-12
        for most in np.geomspace(FEWEST_PLANNED_SEEDS, 100 * MAX_SEEDS, 500):
            seeds = np.round(most * shares / shares.max()).clip(FEWEST_PLANNED_SEEDS, MAX_SEEDS).astype(int)
            if self._half_width(seeds) <= half_width:
                return seeds
        return None


def _noise(name: str, study: Study, pilot: Pilot | None) -> tuple[np.ndarray, np.ndarray]:
    """One seed's variance and the shared error, at each n. Beyond a pilot's sizes they stay as at its nearest."""
    if pilot and (measured := pilot.noise[name]):
        at, known = np.log(study.sample_sizes), np.log(list(measured))
        variances, shared, _ = zip(*measured.values(), strict=True)
        return np.interp(at, known, variances), np.interp(at, known, shared)
    heads = np.array([study.config.task.constraint.prescribe(n).n_heads for n in study.sample_sizes])
    scale, shared_error = _USUAL_NOISE_OF_A_WORST_CASE if study.takes_worst_case else _USUAL_NOISE[name]
    if PHASES[name] == "profile":
        shared_error *= 2 / study.profiling.per_doubling
    return scale / heads, np.full(len(heads), shared_error)
