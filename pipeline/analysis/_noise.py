"""How noisy a finished study's figures were, from which a larger one can be planned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.analysis._evidence import Evidence
from pipeline.analysis._series import figure
from pipeline.study import Study
from pipeline.trial import Phase, TrialResult

PHASES: dict[str, Phase] = {"h": "profile", "L_n": "profile", "root_l2": "refit", "excess_risk": "refit"}
"""The quantities that have slopes, and whose seeds each rests on."""


class Noise(NamedTuple):
    """Of one quantity's logarithm, at one n."""

    variance: float  # with one seed
    shared_error: float  # an SD that no number of seeds reduces
    estimate: float  # of the quantity itself


def measured_noise(study: Study, results: Sequence[TrialResult]) -> dict[str, dict[int, Noise]]:
    """By quantity and n, wherever the trials show it."""
    noise: dict[str, dict[int, Noise]] = {name: {} for name in PHASES}
    for n in study.sample_sizes:
        evidence = Evidence(study, results, n)
        for name, phase in PHASES.items():
            one = figure(name, evidence)
            if one.value is not None and one.n_units > 1 and one.value[0] and np.isfinite(one.other_error):
                of_the_mean = np.log(one.value[one.value > 0]).var() * one.n_units / (one.n_units - 1)
                noise[name][n] = Noise(of_the_mean * study.n_seeds(n, phase), one.other_error, one.value[0])
    return noise
